"""The two ways into the decoder: ids with media rows, and embeddings with dense PLE."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.plexus import MODES
from tests.support.requests import IMAGE_AND_CLIP, LONG_TEXT, SHORT_TEXT, TWO_CLIPS
from tests.support.services import Decoder, assert_from_logits, serve_grpc
from tools.parity.compare import root_mean_square, tolerance
from tools.parity.families.gemma3n_random import (
    AUDIO_PLACEHOLDER,
    FIRST_AUDIO_ID,
    FIRST_IMAGE_ID,
    IMAGE_PLACEHOLDER,
    VOCAB_SIZE,
)
from tools.parity.rpc import tensor
from tools.parity.trace import output_ids

WITH_MEDIA = {"3n": IMAGE_AND_CLIP, "e2b-bf16": TWO_CLIPS}
CONTEXT = 1024  # Of the small Gemma 3n.


class Prompt:
    """A traced request's prompt, in either form."""

    def __init__(self, models, name, request, mode="exact"):
        config = json.loads((models.folder(name) / "config.json").read_text())
        self._placeholders = [config.get(f"{medium}_token_id") for medium in ("audio", "image")]
        traced = models.trace(name, request, MODES[mode])
        length = len(traced["token_ids"]) - len(output_ids(traced)) + 1
        self.logits = traced["logits"]
        self.ids = traced["token_ids"][:length, 0].tolist()
        self.embeddings = traced["embeddings"][:length]
        self.ple = None
        if "ple" in traced:
            layers = config["text_config"]["num_hidden_layers"]
            self.ple = traced["ple"][:length].reshape(length, layers, -1)

    def tokens(self):
        is_media = np.array([token in self._placeholders for token in self.ids])
        edges = np.flatnonzero(np.diff(is_media, prepend=False, append=False)).reshape(-1, 2)
        media = [{"offset": a, "rows": tensor(self.embeddings[a:b])} for a, b in edges.tolist()]
        return {"ids": list(self.ids), "media": media}

    def prepared(self, **changes):
        ple = {} if self.ple is None else {"per_layer_inputs": tensor(self.ple)}
        return {"embeddings": tensor(self.embeddings), **ple, **changes}


@pytest.fixture(scope="module")
def decoders(models):
    with ExitStack() as stack:
        started = {}

        def decoder(name, mode="exact"):
            if (name, mode) not in started:
                services = stack.enter_context(serve_grpc(models.folder(name), *MODES[mode]))
                started[name, mode] = Decoder(services)
            return started[name, mode]

        yield decoder


@pytest.mark.parametrize("with_media", [False, True], ids=["text", "media"])
@pytest.mark.parametrize("mode", ["exact", "fast"])
@pytest.mark.parametrize("name", WITH_MEDIA)
def test_a_prepared_prompt_changes_no_bit(models, decoders, name, mode, with_media):
    prompt = Prompt(models, name, WITH_MEDIA[name] if with_media else LONG_TEXT, mode)
    decoder, steps = decoders(name, mode), len(prompt.logits)
    expected = decoder.generate(steps, tokens=prompt.tokens())
    assert_from_logits(expected, prompt.logits, tolerance=1e-5)

    for ids in ([], prompt.ids, [3] * len(prompt.ids)):
        assert decoder.generate(steps, embeddings=prompt.prepared(ids=ids)) == expected


def test_a_model_without_ple_takes_embeddings_alone(models, decoders):
    prompt, decoder = Prompt(models, "llama-bf16", LONG_TEXT), decoders("llama-bf16")
    assert decoder.generate(embeddings=prompt.prepared()) == decoder.generate(
        tokens=prompt.tokens()
    )

    surplus = prompt.prepared(per_layer_inputs=tensor(np.zeros((len(prompt.ids), 3, 8))))
    assert "per_layer_inputs" in decoder.refusal(embeddings=surplus)


@pytest.mark.parametrize("name", WITH_MEDIA)
def test_each_request_has_its_own_ple(models, decoders, name):
    prompt, decoder = Prompt(models, name, LONG_TEXT), decoders(name)
    jobs = [{"tokens": prompt.tokens()}] + [
        {"embeddings": prompt.prepared(per_layer_inputs=tensor(np.roll(prompt.ple, shift, axis=0)))}
        for shift in range(1, 6)
    ]
    solo = [decoder.generate(**job) for job in jobs]
    assert len({str(tokens) for tokens in solo}) == len(jobs)

    with ThreadPoolExecutor(len(jobs)) as pool:
        assert list(pool.map(lambda job: decoder.generate(**job), jobs)) == solo


def test_a_prepared_prompt_resumes_after_generated_ids(models, decoders):
    prepared, decoder = Prompt(models, "3n", SHORT_TEXT).prepared(), decoders("3n")
    whole = decoder.generate(embeddings=prepared)
    earlier = [token.get("id", 0) for token in whole[:3]]
    assert decoder.generate(embeddings=prepared, generated_ids=earlier) == whole[3:]


def with_nan(values):
    spoilt = values.copy()
    spoilt.flat[-1] = np.nan
    return spoilt


FAULTS = {
    "a position too few": (lambda x: tensor(x[1:]), "positions"),
    "a position too many": (lambda x: tensor(np.concatenate([x, x[:1]])), "positions"),
    "no positions": (lambda x: tensor(x[:0]), "shape"),
    "too narrow": (lambda x: tensor(x[..., 1:]), "shape"),
    "axes swapped": (lambda x: tensor(x.swapaxes(-1, -2)), "shape"),
    "flat": (lambda x: tensor(x.ravel()), "shape"),
    "batched": (lambda x: tensor(x[None]), "shape"),
    "wrong type": (lambda x: {**tensor(x), "type": "TYPE_UINT8"}, "TYPE_UINT8"),
    "unset": (lambda x: {}, "TYPE_UNSPECIFIED"),
    "too few bytes": (lambda x: {**tensor(x.ravel()[1:]), "shape": list(x.shape)}, "bytes"),
    "too many bytes": (lambda x: {**tensor(np.append(x, 0)), "shape": list(x.shape)}, "bytes"),
    "a vast shape": (lambda x: {**tensor(x), "shape": [2**62, *x.shape[1:]]}, "bytes"),
    "not a number": (lambda x: tensor(with_nan(x)), "finite"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("field", ["embeddings", "per_layer_inputs"])
@pytest.mark.parametrize("name", WITH_MEDIA)
def test_a_bad_tensor_is_refused_by_name_and_harms_nothing(models, decoders, name, field, fault):
    prompt, decoder = Prompt(models, name, SHORT_TEXT), decoders(name)
    spoil, cause = FAULTS[fault]
    spoilt = spoil(prompt.embeddings if field == "embeddings" else prompt.ple)

    error = decoder.refusal(embeddings=prompt.prepared(**{field: spoilt}))
    assert field in error
    assert cause in error
    assert_from_logits(decoder.generate(1, embeddings=prompt.prepared()), prompt.logits[:1], 1e-5)


def test_ids_that_do_not_fit_the_embeddings_are_refused(models, decoders):
    prompt, decoder = Prompt(models, "3n", SHORT_TEXT), decoders("3n")
    length = len(prompt.ids)
    for ids in (prompt.ids[1:], [*prompt.ids, 3]):
        error = decoder.refusal(embeddings=prompt.prepared(ids=ids))
        assert f"{len(ids)} ids, but {length} embeddings" in error
    assert str(VOCAB_SIZE) in decoder.refusal(embeddings=prompt.prepared(ids=[VOCAB_SIZE] * length))


@pytest.mark.parametrize(
    "fault", ["no rows", "a row too few", "a row too many", "shifted", "twice", "no placeholders"]
)
@pytest.mark.parametrize("name", WITH_MEDIA)
def test_placeholders_that_disagree_with_the_rows_are_refused(models, decoders, name, fault):
    tokens = Prompt(models, name, WITH_MEDIA[name]).tokens()
    first, last = tokens["media"]
    rows, hidden = last["rows"]["shape"]
    changes = {
        "no rows": {"media": [first]},
        "a row too few": {"media": [first, {**last, "rows": tensor(np.ones((rows - 1, hidden)))}]},
        "a row too many": {"media": [first, {**last, "rows": tensor(np.ones((rows + 1, hidden)))}]},
        "shifted": {"media": [first, {**last, "offset": last["offset"] - 1}]},
        "twice": {"media": [first, last, last]},
        "no placeholders": {"ids": [3] * len(tokens["ids"])},
    }
    assert "rows" in decoders(name).refusal(tokens={**tokens, **changes[fault]})


def test_ids_outside_the_ple_vocabulary_match_transformers(models, decoders):
    """Even a placeholder, if the model itself wrote it, takes its hard embedding."""
    edges = [FIRST_IMAGE_ID - 1, FIRST_IMAGE_ID, FIRST_AUDIO_ID - 1, FIRST_AUDIO_ID, VOCAB_SIZE - 1]
    written = [*edges, IMAGE_PLACEHOLDER, AUDIO_PLACEHOLDER]
    reference, decoder = models.reference("3n"), decoders("3n")
    logits = reference.intermediates(SHORT_TEXT, [*written, 0])["logits"]
    allowed = 2 * tolerance("logits") * root_mean_square(logits)

    prompt = reference.prompt_ids(SHORT_TEXT)
    for count in range(1, len(written) + 1):
        tokens = decoder.generate(count + 1, tokens={"ids": prompt}, generated_ids=written[:count])
        assert_from_logits(tokens, logits[count : count + 1], allowed)
    tokens = decoder.generate(1, tokens={"ids": prompt + edges})
    assert_from_logits(tokens, logits[len(edges) : len(edges) + 1], allowed)


@pytest.mark.parametrize("form", ["tokens", "embeddings"])
def test_a_prompt_one_short_of_the_context_gets_one_token(models, decoders, form):
    short, decoder = Prompt(models, "3n", SHORT_TEXT), decoders("3n")

    def repeated(length):
        # A position's embedding and PLE depend on its token alone.
        rows = np.arange(length) % len(short.ids)
        ple = tensor(short.ple[rows])
        return {
            "tokens": {"ids": [short.ids[row] for row in rows]},
            "embeddings": {"embeddings": tensor(short.embeddings[rows]), "per_layer_inputs": ple},
        }

    longest = repeated(CONTEXT - 1)
    (token,) = decoder.generate(**{form: longest[form]})
    resumed = {"ids": longest["tokens"]["ids"][:-1]}
    last = longest["tokens"]["ids"][-1:]
    assert [token] == decoder.generate(tokens=resumed, generated_ids=last)
    assert str(CONTEXT) in decoder.refusal(**{form: repeated(CONTEXT)[form]})
