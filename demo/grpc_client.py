"""Asks about a recording over gRPC: grpc_client.py HOST:PORT FILE [API_KEY]

Needs the packages grpcio and grpcio-tools, and a server with --grpc-port.
"""

import sys
from pathlib import Path

import grpc

# Compiles the proto as it is imported. A larger program would run protoc beforehand.
sys.path.append(str(Path(__file__).resolve().parents[1] / "protos"))
messages, services = grpc.protos_and_services("plexus/v1/chat.proto")


def main(address: str, path: str, key: str = "") -> None:
    parts = [{"text": "Transcribe this."}, {"audio": Path(path).read_bytes()}]
    request = messages.ChatRequest(
        messages=[{"role": "user", "parts": parts}], sampling={"temperature": 0}
    )
    with grpc.insecure_channel(address) as channel:
        replies = services.ChatStub(channel).Complete(
            request, metadata=[("authorization", f"Bearer {key}")]
        )
        for reply in replies:
            print(reply.text, end="", flush=True)
    print()


if __name__ == "__main__":
    main(*sys.argv[1:])
