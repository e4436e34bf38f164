"""The benchmark charges each stage of a real cluster for its own work."""

from benchmark import stages
from benchmark.rows import Requests

from tests.support.paths import PLEXUS


def test_a_clip_costs_the_encoder_more_than_text_does(models, own_cache):
    command = [str(PLEXUS), "serve", "--model", str(models.folder("e2b-bf16"))]

    text = stages.table(command, 1, Requests(["a", "b"]))

    heading, _, *lines = ([c.strip() for c in line.split("|")[1:-1]] for line in text.splitlines())
    cells = {title: dict(zip(heading[1:], map(float, figures))) for title, *figures in lines}
    assert heading[1:] == ["Media", "Encoder", "Decoder", "Gateway"]
    assert len(cells) == len(stages.WORK) + 1
    prompt, clip = cells["A prompt of 512 tokens, core-s"], cells["30 s of audio, core-s"]
    assert clip["Encoder"] > prompt["Encoder"]
    assert min(cells["Peak resident memory, GB"].values()) > 0
