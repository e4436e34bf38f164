"""Measures what each kind of request costs each stage, with the stages as separate processes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from statistics import median

from benchmark import report
from benchmark.rows import Request, Requests
from benchmark.server import HOST, Process, free_port, serve, start

WORKERS = ("media", "encoder", "decoder")
# Each entry's requests are sent at once.
WORK: dict[str, Callable[[Requests], list[Request]]] = {
    "A prompt of 512 tokens": lambda make: [make.text(512, 1)],
    "64 new tokens, in one stream": lambda make: [make.text(4, 64)],
    "64 new tokens, in each of 8 streams": lambda make: [make.text(4, 64) for _ in range(8)],
    "30 s of audio": lambda make: [make.audio(30)],
    "An image": lambda make: [make.image()],
}


def table(serve_command: Sequence[str], rounds: int, requests: Requests) -> str:
    """Each stage gets the flags of `serve_command`, which is one for `plexus serve`."""
    program, _, *flags = serve_command
    with contextlib.ExitStack() as stack:
        stages: dict[str, Process] = {}
        gateway_command = [program, "gateway", "--host", HOST]
        for stage in WORKERS:
            port, probe_port = free_port(), free_port()
            command = [program, stage, *flags, "--host", HOST, "--port", str(port)]
            command += ["--metrics-port", str(probe_port)]
            stages[stage] = stack.enter_context(start(stage, command, probe_port))
            stages[stage].wait_for("/ready")
            gateway_command += [f"--{stage}", f"{HOST}:{port}"]
        stages["gateway"] = gateway = stack.enter_context(serve("gateway", gateway_command))

        def costs(work: list[Request]) -> list[float]:
            before = [process.cpu_seconds() for process in stages.values()]
            gateway.time(work)
            return [process.cpu_seconds() - used for process, used in zip(stages.values(), before)]

        lines = [["", *map(str.capitalize, stages)]]
        for title, work in WORK.items():
            samples = [costs(work(requests)) for _ in range(rounds)]
            lines.append([f"{title}, core-s", *(f"{median(s):.2f}" for s in zip(*samples))])
        peaks = (f"{process.peak_resident_bytes() / 1e9:.2f}" for process in stages.values())
        return report.markdown([*lines, ["Peak resident memory, GB", *peaks]])
