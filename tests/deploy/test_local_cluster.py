"""deploy/local-cluster starts a cluster of processes, and leaves none behind."""

import os
import signal
import subprocess
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import pytest

from tests.deploy.process import HEARD, client, transcribe
from tests.support.paths import PLEXUS, ROOT
from tests.support.plexus import TIMEOUT, offline_environment

COMMAND = [ROOT / "deploy" / "local-cluster", "--plexus", PLEXUS, "--port", "0"]


@pytest.fixture
def script():
    with subprocess.Popen(
        COMMAND, stdout=subprocess.PIPE, text=True, env=offline_environment(), process_group=0
    ) as script:
        yield script
        with suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_outlives_a_replica_and_stops_them_all(script, ending):
    table = takewhile(lambda line: not line.startswith("Serving"), script.stdout)
    _, *rows = (line.split() for line in table)
    stages, pids, ports, _ = zip(*rows)
    assert stages == ("media", "encoder", "decoder", "decoder", "gateway")
    with client(ports[-1]) as http:
        assert transcribe(http) == HEARD
        os.kill(int(pids[2]), signal.SIGKILL)
        assert transcribe(http) == HEARD

    script.send_signal(ending)
    assert script.wait(TIMEOUT) == 0
    assert [pid for pid in pids if Path("/proc", pid).exists()] == []


def test_it_says_why_a_stage_did_not_start(tmp_path):
    result = subprocess.run(
        [*COMMAND, "--model", tmp_path / "absent"],
        capture_output=True,
        text=True,
        env=offline_environment(),
        timeout=TIMEOUT,
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "absent" in result.stderr
    assert "did not start" in result.stderr
