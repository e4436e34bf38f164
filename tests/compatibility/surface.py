"""What programs can be written against, as sets of lines."""

import re
import subprocess
import tempfile
from pathlib import Path

import yaml
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tests.support.cluster import Cluster
from tests.support.paths import DEMO, ROOT, TOOLCHAIN
from tests.support.plexus import flags_by_command
from tests.support.requests import SAMPLE
from tests.support.server import Server


def protos():
    folder = ROOT / "protos"
    names = [file.relative_to(folder) for file in folder.rglob("*.proto")]
    with tempfile.NamedTemporaryFile() as output:
        protoc = [TOOLCHAIN / "bin" / "protoc", f"--descriptor_set_out={output.name}"]
        subprocess.run([*protoc, *names], cwd=folder, check=True)
        files = FileDescriptorSet.FromString(Path(output.name).read_bytes()).file
    for file in files:
        yield from _types(file.package, file.message_type, file.enum_type)
        for service in file.service:
            for call in service.method:
                takes = "stream " * call.client_streaming + call.input_type
                gives = "stream " * call.server_streaming + call.output_type
                yield f"{file.package}.{service.name}.{call.name}({takes}) returns ({gives})"


def _types(scope, messages, enums):
    for enum in enums:
        yield from (f"{scope}.{enum.name}.{value.name} = {value.number}" for value in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        yield from _types(name, message.nested_type, message.enum_type)
        for field in message.field:
            kind = field.type_name or Field.Type.Name(field.type).removeprefix("TYPE_").lower()
            if field.label == Field.LABEL_REPEATED:
                kind = f"repeated {kind}"
            if field.HasField("oneof_index"):
                kind += f" in {message.oneof_decl[field.oneof_index].name}"
            yield f"{name}.{field.name} = {field.number}: {kind}"


def routes():
    """Those in the manual that answer."""
    manual = (ROOT / "docs" / "api.md").read_text()
    with Server(DEMO) as server:
        for method, path in re.findall(r"`(GET|POST) (/\S*)`", manual):
            response = server.http.request(method, path.format(id=DEMO.name))
            if response.status_code in (200, 400):
                yield f"{method} {path}"
    with Cluster() as cluster:
        stage = cluster.start_stages(DEMO)[0]
        for path in ("/ready", "/live", "/metrics"):
            if stage.get(path).is_success:
                yield f"GET {path} on a stage's metrics port"


def flags():
    for command, its_flags in flags_by_command().items():
        yield from (f"{command} {flag}" for flag in its_flags)


def metrics():
    with Cluster() as cluster:
        stages = cluster.start_stages(DEMO)
        gateway = cluster.gateway(stages)
        gateway.chat(SAMPLE)
        scrapes = [gateway.http.get("/metrics"), *(stage.get("/metrics") for stage in stages)]
    text = "".join(scrape.text for scrape in scrapes)
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE):
        yield f"{name} {kind}"
        for labels in re.findall(rf"^{name}(?:_count)?{{(.*)}}", text, re.MULTILINE):
            yield from (f"{name} by {label}" for label in re.findall(r'(\w+)="', labels))


def helm_values():
    def walk(path, value):
        if isinstance(value, dict) and value:
            for key, item in value.items():
                yield from walk([*path, key], item)
        else:
            yield ".".join(path)

    return walk([], yaml.safe_load((ROOT / "helm" / "plexus" / "values.yaml").read_text()))


SURFACES = {each.__name__: each for each in (protos, routes, flags, metrics, helm_values)}
