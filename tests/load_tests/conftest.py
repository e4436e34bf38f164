"""Fake servers and a cache for the benchmark's tests."""

import json
import sys
from pathlib import Path

import pytest


class Fakes:
    def __init__(self, journal):
        self._journal = journal

    def command(self, name, *options):
        program = Path(__file__).with_name("fake_server.py")
        return [sys.executable, program, name, self._journal, *options]

    def sent(self):
        """The server's name and the prompt of each request so far."""
        return [json.loads(line) for line in self._journal.read_text().splitlines()]


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def fakes(tmp_path, own_cache):
    return Fakes(tmp_path / "journal")
