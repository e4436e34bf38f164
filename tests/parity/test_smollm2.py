"""Real weights: SmolLM2-135M-Instruct, a Llama."""

import numpy as np
import pytest

from tests.support.models import SMOLLM2, SMOLLM2_REVISION
from tests.support.plexus import EXACT, MODES, assert_agree, chat, trace
from tools.parity.compare import kl_divergence
from tools.parity.request import Message, Request
from tools.parity.trace import output_ids

TOKENS = 64
PROMPTS = {
    "explanation": "Explain in detail why the sky is blue.",
    "code": "Write a Python function that merges two sorted lists, with comments.",
    "story": "Tell me a long story about a lighthouse keeper and a crow.",
    "arithmetic": "A train covers 217 km in 3.5 hours. Work out its speed, step by step.",
    "list": "List ten things to pack for a winter hike, and say why for each.",
    "letter": "Write a formal letter that asks my landlord to repair the heating.",
    "french": "Décris en détail la ville de Paris, ses musées et ses cafés.",
    "unicode": "Write a long travel guide to 東京 🗼 for a first visit.",
    "whitespace": "Explain this, line by line:\n\n\tfor (int i = 0;  i < n;  ++i)\n\t\ts += a[i];",
    "long": "Here are my notes. "
    + " ".join(f"On day {day} we walked {3 * day + 4} km and it rained." for day in range(1, 13))
    + " Turn them into a long diary entry.",
}

# The most that the mean KL divergence from transformers may be, in nats.
MAX_DIVERGENCE = {"fast": 0.002, "q8": 0.01, "q4": 0.5}


def ask(name):
    return Request.user(PROMPTS[name], max_tokens=TOKENS)


def test_the_weights_are_the_recorded_revision(models):
    assert models.folder("smollm2").name == SMOLLM2_REVISION


@pytest.mark.parametrize("name", PROMPTS)
def test_greedy_tokens_and_logits_equal_transformers(models, name):
    actual = trace(models.folder("smollm2"), ask(name), *EXACT)
    expected = models.reference("smollm2").trace(ask(name), output_ids(actual))

    assert len(output_ids(expected)) == TOKENS
    assert_agree(actual, expected, only=("token_ids", "logits", "output_ids"))


@pytest.mark.parametrize("mode", MAX_DIVERGENCE)
def test_lower_precision_stays_near_transformers(models, mode):
    divergences = []
    for request in map(ask, ("explanation", "code", "story")):
        actual = trace(models.folder("smollm2"), request, *MODES[mode])
        expected = models.reference("smollm2").intermediates(request, output_ids(actual))
        divergences.extend(kl_divergence(actual["logits"], expected["logits"]))

    print(f"{mode}: {np.mean(divergences):.2g} nats over {len(divergences)} tokens")
    assert np.mean(divergences) < MAX_DIVERGENCE[mode]


def test_a_hub_id_finds_what_huggingface_hub_has_cached(models):
    request = Request.user(PROMPTS["story"], max_tokens=8)
    expected = models.reference("smollm2").greedy_text(request)

    flags = (*EXACT, "--max-tokens", 8, "--prompt", PROMPTS["story"])
    assert chat(f"{SMOLLM2}@{SMOLLM2_REVISION}", *flags) == expected + "\n"


def test_interactive_chat_remembers_earlier_turns(models):
    reference = models.reference("smollm2")
    told, asked = "My dog is called Biscuit.", "What is my dog called?"
    first = reference.greedy_text(Request.user(told))
    turns = (Message("user", (told,)), Message("assistant", (first,)), Message("user", (asked,)))
    second = reference.greedy_text(Request(turns))
    assert second != reference.greedy_text(Request.user(asked))

    replies = chat(models.folder("smollm2"), *EXACT, "--max-tokens", 16, stdin=f"{told}\n{asked}\n")
    assert replies == f"{first}\n{second}\n"
