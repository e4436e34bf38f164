"""The comparison itself: it allows FP32's rounding, and little else. Plexus is not run here."""

import numpy as np
import pytest

from tests.support.fp64 import fp64_intermediates
from tests.support.requests import IMAGE_AND_CLIP, LONG_TEXT, TWO_CLIPS, clip_request
from tools.parity.checkpoint import edit_config, edit_tensors
from tools.parity.compare import compare, root_mean_square
from tools.parity.reference import Reference
from tools.parity.trace import output_ids

TEXT = "model.language_model."
AUDIO = "model.audio_tower."


@pytest.fixture(scope="module")
def expected(models):
    return models.reference("e2b-f32").trace(TWO_CLIPS)


def first_failure(actual, expected, **options):
    failure = compare(actual, expected, **options).first_failure
    return failure and failure.name


def rerun(folder, expected):
    actual = Reference(folder).intermediates(TWO_CLIPS, output_ids(expected))
    return {**actual, "output_ids": expected["output_ids"]}


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("3n", IMAGE_AND_CLIP),
        ("3n", clip_request(480_000)),
        ("3n-unusual", IMAGE_AND_CLIP),
        ("e2b-bf16", clip_request(480_000)),
        ("e4b-f32", TWO_CLIPS),
        ("wide", LONG_TEXT),
        ("llama-f32", LONG_TEXT),
    ],
)
def test_rounding_takes_under_a_quarter_of_each_tolerance(models, name, asked):
    reference = models.reference(name)
    reply = reference.greedy_ids(asked)
    comparison = compare(
        reference.intermediates(asked, reply), fp64_intermediates(models.folder(name), asked, reply)
    )

    print(comparison.table())
    assert any(row.error > 0 for row in comparison.differences)
    assert all(row.error <= row.tolerance / 4 for row in comparison.differences), comparison.table()


@pytest.mark.parametrize(
    ("tensor", "first_affected"),
    [
        (AUDIO + "subsample_conv_projection.layer1.norm.weight", "audio.conv.1"),
        (AUDIO + "layers.0.self_attn.per_dim_scale", "audio.block.0"),
        (AUDIO + "layers.1.feed_forward2.ffw_layer_1.input_max", "audio.block.1"),
        (AUDIO + "output_proj.bias", "audio.output"),
        (TEXT + "embed_tokens_per_layer.weight", "ple"),
        (TEXT + "layers.2.self_attn.k_norm.weight", "layer.2.keys"),
        (TEXT + "layers.3.layer_scalar", "layer.3"),
        (TEXT + "layers.7.self_attn.q_norm.weight", "layer.7"),
        (TEXT + "norm.weight", "logits"),
    ],
)
def test_a_tensor_off_by_one_percent_is_located(models, tmp_path, expected, tensor, first_affected):
    folder = models.copy("e2b-f32", tmp_path)
    with edit_tensors(folder) as tensors:
        tensors[tensor] *= 1.01

    assert first_failure(rerun(folder, expected), expected) == first_affected


@pytest.mark.parametrize(
    ("option", "value", "first_affected"),
    [("sliding_window", 9, "layer.0"), ("final_logit_softcapping", None, "logits")],
)
def test_a_wrong_option_is_located(models, tmp_path, expected, option, value, first_affected):
    folder = models.copy("e2b-f32", tmp_path)
    with edit_config(folder) as config:
        config["text_config"][option] = value

    assert first_failure(rerun(folder, expected), expected) == first_affected


def test_one_wrong_value_fails_in_any_tensor(expected):
    assert first_failure(expected, expected) is None
    for name, values in expected.items():
        wrong = values.copy()
        wrong[-1, -1] += 1 if name.endswith("_ids") else 0.002 * root_mean_square(values)
        assert first_failure({**expected, name: wrong}, expected) == name


def test_nan_fails(expected):
    wrong = expected["ple"].copy()
    wrong[3, 5] = np.nan
    assert first_failure({**expected, "ple": wrong}, expected) == "ple"


def test_a_missing_row_fails(expected):
    assert first_failure({**expected, "ple": expected["ple"][1:]}, expected) == "ple"


def test_a_missing_or_surplus_tensor_fails(expected):
    fewer = {name: values for name, values in expected.items() if name != "ple"}
    assert first_failure(fewer, expected) == "ple"
    assert first_failure(expected, fewer) == "ple"


def test_one_bit_fails_only_a_bitwise_comparison(expected):
    actual = {**expected, "logits": np.nextafter(expected["logits"], np.float32(np.inf))}
    assert first_failure(actual, expected) is None
    assert first_failure(actual, expected, bitwise=True) == "logits"
