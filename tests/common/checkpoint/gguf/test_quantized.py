"""Quantised files, against transformers with the same rounded weights."""

import gguf
import numpy as np
import pytest

from tests.support.plexus import EXACT, MODES, assert_agree, trace
from tests.support.requests import CONVERSATION
from tools.parity.compare import root_mean_square
from tools.parity.quantized import with_rounded_matrices
from tools.parity.reference import Reference
from tools.parity.request import Request
from tools.parity.trace import output_ids
from tools.parity.weights import read_safetensors

TYPES = "F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q4_K Q5_K Q6_K IQ4_NL IQ4_XS".split()
REQUEST = Request(CONVERSATION.messages, max_tokens=4)


def check(model, source, only=None):
    reference = Reference(source, with_rounded_matrices(model, source, read_safetensors(source)))
    exact = trace(model, REQUEST, *EXACT)
    expected = reference.intermediates(REQUEST, output_ids(exact))
    expected["output_ids"] = expected["logits"].argmax(axis=1).astype(np.int32)[:, None]
    assert_agree(exact, expected, only=only)

    # Each product's 8-bit inputs cost under 0.01. Later layers of a random model magnify that.
    fast = trace(model, REQUEST, *MODES["fast"])
    prompt = slice(len(exact["token_ids"]) - len(exact["output_ids"]) + 1)
    error = fast["layer.0"][prompt] - exact["layer.0"][prompt]
    assert 0 < root_mean_square(error) < 0.05 * root_mean_square(exact["layer.0"][prompt])
    alone = trace(model, REQUEST, *MODES["fast"], "--step-tokens", 1, "--threads", 3)
    assert_agree(alone, fast, bitwise=True)


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_serves_for_products_and_look_ups(ggufs, kind):
    model = ggufs.file("wide", kind, "--pure", "--token-embedding-type", kind)
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(model).tensors}
    for name in ("token_embd", "per_layer_token_embd", "blk.1.ffn_down"):
        assert types[f"{name}.weight"] == kind
    check(model, ggufs.source("wide"))


@pytest.mark.parametrize("name", ["wide", "3n-wide", "qwen3", "smollm2"])
def test_the_usual_mixture_of_types(ggufs, name):
    only = ["token_ids", "logits", "output_ids"] if name == "smollm2" else None
    check(ggufs.file(name, "Q4_K_M"), ggufs.source(name), only)
