"""Every block type decodes exactly as the `gguf` package decodes it."""

import subprocess

import gguf
import numpy as np
import pytest

from tests.support.paths import BIN

TYPES = "F32 F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q4_K Q5_K Q6_K IQ4_NL IQ4_XS".split()


@pytest.mark.parametrize("name", TYPES)
def test_random_bytes_decode_to_the_same_values(name):
    kind = gguf.GGMLQuantizationType[name]
    block_bytes = gguf.GGML_QUANT_SIZES[kind][1]
    # Random scales include subnormal, infinite and NaN ones.
    blocks = np.random.default_rng(1).integers(256, size=(2000, block_bytes), dtype=np.uint8)
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(blocks, kind).ravel()
    output = subprocess.check_output([BIN / "widen", name], input=blocks.tobytes())
    np.testing.assert_array_equal(np.frombuffer(output, np.float32), expected)
