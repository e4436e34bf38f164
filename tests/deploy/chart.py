"""Runs Helm on the chart."""

import json
import os
import subprocess
import tempfile

import yaml

from tests.support.paths import ROOT, unavailable
from tests.support.plexus import TIMEOUT

CHART = ROOT / "helm" / "plexus"
COMPONENT = "app.kubernetes.io/component"


def tool(name):
    path = ROOT / ".toolchain" / "deploy" / "bin" / name
    if not path.exists():
        unavailable(f"{name} is not installed; tools/test installs it")
    return path


def example(name):
    return yaml.safe_load((CHART / "examples" / f"{name}.yaml").read_text())


def helm(verb, values, *flags, release="plexus", kubeconfig=os.devnull):
    """Sees no cluster but the one in `kubeconfig`, and none of the user's settings."""
    with tempfile.TemporaryDirectory() as home:
        return subprocess.run(
            [tool("helm"), verb, release, CHART, "--values", "-", *flags],
            input=json.dumps(values),
            env={"HOME": home, "KUBECONFIG": str(kubeconfig)},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )


def render(values, *flags, release="plexus"):
    result = helm("template", values, *flags, release=release)
    assert result.returncode == 0, result.stderr
    return [item for item in yaml.safe_load_all(result.stdout) if item]


def by_name(objects, kind):
    return {item["metadata"]["name"]: item for item in objects if item["kind"] == kind}


def templates(objects):
    """The pod templates, by stage."""
    pods = (item["spec"]["template"] for item in by_name(objects, "Deployment").values())
    return {pod["metadata"]["labels"][COMPONENT]: pod for pod in pods}


def container(pod):
    (only,) = pod["spec"]["containers"]
    return only


def variables(pod):
    return {e["name"]: e.get("valueFrom") or e["value"] for e in container(pod)["env"]}


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()
