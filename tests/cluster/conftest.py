import pytest

from tests.support.cluster import Cluster
from tools.parity.checkpoint import edit_config


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="package")
def model(models, tmp_path_factory):
    """Takes audio and images, and has a context that takes minutes to fill."""
    folder = models.copy("e2b-bf16", tmp_path_factory.mktemp("long"))
    with edit_config(folder) as config:
        config["text_config"]["max_position_embeddings"] = 131072
    return folder
