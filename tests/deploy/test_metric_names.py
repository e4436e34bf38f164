"""Every series that a scaler, an alert or a panel names is in a real scrape."""

import json
import re

import pytest
import yaml

from tests.deploy.chart import COMPONENT, by_name, render
from tests.deploy.local_pods import DEMO_VALUES, LocalPods
from tests.support.paths import ROOT

# Prometheus adds these.
TARGET_LABELS = {"namespace", "service", "instance"}


@pytest.fixture(scope="module", params=[False, True], ids=["stages", "all-in-one"])
def values(request):
    return {**DEMO_VALUES, "allInOne": request.param}


@pytest.fixture(scope="module")
def scrapes(values, tmp_path_factory):
    """Taken before any request, since a scaler must work on an idle release too."""
    with LocalPods(render(values), tmp_path_factory.mktemp("pods")) as pods:
        return pods.scrape("plexus-metrics")


def series(text):
    """Each metric in a query or a sample, with the labels that it fixes."""
    for name, inside in re.findall(r"(plexus_\w+)(?:\{(.*?)\})?", text):
        pairs = re.findall(r'(\w+)="(.*?)"', inside)
        yield name, {label: value for label, value in pairs if label not in TARGET_LABELS}


def assert_scraped(query, samples):
    named = list(series(query))
    assert named, query
    scraped = [found for sample in samples for found in series(sample)]
    labels = set(TARGET_LABELS)
    for name, fixed in named:
        matches = [has for n, has in scraped if n == name and fixed.items() <= has.items()]
        assert matches, f"no scrape has {name} with {fixed}"
        labels.update(*matches)
    grouped = " ".join(re.findall(r"(?:by|without|ignoring) \((.*?)\)", query))
    assert set(re.findall(r"\w+", grouped)) <= labels, query


def test_each_scaler_reads_its_own_stage(values, scrapes):
    scaling = {"mode": "keda", "prometheusUrl": "http://prometheus:9090"}
    keda = by_name(render({**values, "autoscaling": scaling}), "ScaledObject")
    external = render({**values, "autoscaling": {"mode": "external"}})
    assert len(keda) == len(scrapes)
    for name, scaler in keda.items():
        queries = [trigger["metadata"]["query"] for trigger in scaler["spec"]["triggers"]]
        metrics = by_name(external, "HorizontalPodAutoscaler")[name]["spec"]["metrics"]
        assert len(queries) == len(metrics) > 0
        assert all('service="plexus-metrics"' in query for query in queries)
        for query in [*queries, *(metric["external"]["metric"]["name"] for metric in metrics)]:
            assert_scraped(query, scrapes[scaler["metadata"]["labels"][COMPONENT]])


@pytest.mark.parametrize("values", [False], ids=["stages"], indirect=True)
def test_alerts_and_panels(scrapes):
    (group,) = yaml.safe_load((ROOT / "deploy" / "alerts.yaml").read_text())["groups"]
    dashboard = json.loads((ROOT / "deploy" / "dashboard.json").read_text())
    panels = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    assert group["rules"] and panels
    queries = [item["expr"] for item in [*group["rules"], *panels]]
    queries += [v["query"] for v in dashboard["templating"]["list"] if v["type"] == "query"]
    for query in queries:
        assert_scraped(query, [sample for scrape in scrapes.values() for sample in scrape])
