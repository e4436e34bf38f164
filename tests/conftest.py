"""Fixtures for all the Python tests. Each imports what it needs, since torch is slow to load."""

import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    from tests.support.models import Models

    return Models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def ggufs(models, tmp_path_factory):
    from tests.support.ggufs import Ggufs

    return Ggufs(models, tmp_path_factory.mktemp("ggufs"))


@pytest.fixture(scope="session")
def demo_server():
    """The demo model at exact precision."""
    from tests.support.paths import DEMO
    from tests.support.plexus import EXACT
    from tests.support.server import Server

    with Server(DEMO, *EXACT) as server:
        yield server
