"""The four services as a client sees them that has no protos, and learns them by reflection."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import grpc
import numpy as np
from google.protobuf import json_format
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from numpy.typing import NDArray

from .request import Json

# In the order of their ports.
NAMES = ("Chat", "Media", "Encoder", "Decoder")
_CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]


class Service:
    def __init__(self, name: str, port: int, timeout: float, stack: ExitStack) -> None:
        self.name = f"plexus.v1.{name}"
        self.port = port
        channel = grpc.insecure_channel(f"127.0.0.1:{port}", _CHANNEL_OPTIONS)
        self.channel = stack.enter_context(channel)
        self.reflection = ProtoReflectionDescriptorDatabase(self.channel)
        self._pool = DescriptorPool(self.reflection)
        self._timeout = timeout

    def descriptor(self) -> Any:
        return self._pool.FindServiceByName(self.name)

    def call(self, name: str, **fields: Any) -> list[Json]:
        """All the messages of the reply. They and `fields` are in proto JSON."""
        method = self.descriptor().methods_by_name[name]
        request = json_format.ParseDict(fields, GetMessageClass(method.input_type)())
        # On the wire, a unary reply is a stream of one message.
        stub = self.channel.unary_stream(f"/{self.name}/{name}")
        replies = stub(request.SerializeToString(), timeout=self._timeout)
        parse = GetMessageClass(method.output_type).FromString
        return [json_format.MessageToDict(parse(reply)) for reply in replies]


@contextmanager
def connect(port: int, timeout: float) -> Iterator[dict[str, Service]]:
    """The services, by name, of a server that was given `--grpc-port port`."""
    with ExitStack() as stack:
        yield {name: Service(name, port + i, timeout, stack) for i, name in enumerate(NAMES)}


def fingerprint_of(services: dict[str, Service]) -> str:
    return str(services["Decoder"].call("Describe")[0]["fingerprint"])


def tensor(values: NDArray[Any]) -> Json:
    """A plexus.v1.Tensor in proto JSON: of bytes if `values` are, and otherwise of float32."""
    kind, dtype = ("UINT8", "u1") if values.dtype == np.uint8 else ("FLOAT32", "<f4")
    data = base64.b64encode(values.astype(dtype).tobytes()).decode()
    return {"type": f"TYPE_{kind}", "shape": list(values.shape), "data": data}
