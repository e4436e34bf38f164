"""Every intermediate of small models whose every tensor is random."""

import pytest

from tests.support.models import RANDOM_GEMMA4, RANDOM_LLAMA
from tests.support.plexus import EXACT, assert_agree, trace
from tests.support.requests import (
    CONVERSATION,
    GEMMA4_CLIP_LENGTHS,
    LONG_TEXT,
    SHORT_TEXT,
    TWO_CLIPS,
    clip_request,
)
from tools.parity.trace import TraceError, output_ids

TEXTS = {"short": SHORT_TEXT, "long": LONG_TEXT, "conversation": CONVERSATION}


def check(models, name, request):
    actual = trace(models.folder(name), request, *EXACT)
    assert_agree(actual, models.reference(name).trace(request, output_ids(actual)))
    return actual


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("name", [*RANDOM_LLAMA, *RANDOM_GEMMA4])
def test_text_matches_transformers(models, name, text):
    check(models, name, TEXTS[text])


@pytest.mark.parametrize("name", RANDOM_GEMMA4)
def test_two_clips_in_one_turn_match_transformers(models, name):
    check(models, name, TWO_CLIPS)


@pytest.mark.parametrize("samples", GEMMA4_CLIP_LENGTHS)
def test_a_clip_of_any_length_matches_transformers(models, samples):
    actual = check(models, "e2b-bf16", clip_request(samples))
    assert (len(actual["audio.mel"]), len(actual["audio.rows"])) == GEMMA4_CLIP_LENGTHS[samples]


def test_a_clip_that_transformers_would_drop_is_refused(models):
    with pytest.raises(TraceError, match="exited with 1: .*too short"):
        trace(models.folder("e2b-bf16"), clip_request(160), *EXACT)
