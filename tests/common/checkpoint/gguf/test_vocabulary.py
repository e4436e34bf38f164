"""Tokenizers in GGUF files, against llama.cpp."""

import json
import random

import gguf
import pytest
from benchmark.llama_cpp import source_tree

from tests.support.ggufs import finish, run_tool
from tests.support.paths import ROOT
from tests.support.tokenizing import CJK, EMOJI, PROSE, SPACES, gemma, run_driver


def write_scored(path):
    """Gemma 3's 262k vocabulary as Gemma 3n's files have theirs: with scores, and no merges."""
    spec = gemma()
    added = {token["id"]: token["special"] for token in spec["added_tokens"]}
    tokens = sorted(spec["model"]["vocab"], key=spec["model"]["vocab"].get)
    kinds = gguf.TokenType
    types = [kinds.BYTE if 238 <= index < 494 else kinds.NORMAL for index in range(len(tokens))]
    for index, token in enumerate(tokens):
        if index in added or (len(token) > 1 and set(token) == {"▁"}):
            types[index] = kinds.CONTROL if added.get(index) else kinds.USER_DEFINED
            tokens[index] = token.replace("▁", " ")

    writer = gguf.GGUFWriter(path, "gemma3n")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([int(kind) for kind in types])
    # Neighbours tie, as some do in real files.
    writer.add_token_scores([-float(index // 3) for index in range(len(tokens))])
    writer.add_add_space_prefix(False)
    writer.add_bos_token_id(2)
    finish(writer)
    return path


def document():
    runs = [f"a{space * count}b" for space in SPACES for count in (1, 2, 3, 31, 32, 33, 100)]
    pools = [PROSE.split(), PROSE + CJK + EMOJI, SPACES, " ", [chr(c) for c in range(1, 0x250)]]
    generator = random.Random(1)
    noise = "".join(generator.choice(generator.choice(pools)) for _ in range(20_000))
    files = [(ROOT / name).read_text() for name in ("LICENSE", "common/tokenizer/bpe.cc")]
    return "\n".join([PROSE, CJK, EMOJI, *files, *runs, noise, "<table><tr><td>a</td></tr>"])


@pytest.mark.parametrize("name", ["gemma-4", "gemma-3n", "llama-bpe", "llama-spm", "qwen2"])
def test_ids_equal_those_of_llama_cpp(tmp_path, name):
    if name == "gemma-3n":
        path = write_scored(tmp_path / "vocabulary.gguf")
    else:
        path = source_tree() / "models" / f"ggml-vocab-{name}.gguf"
    text = document()
    flags = ("--ids", "--stdin", "--no-bos", "--no-escape", "--no-parse-special", "--log-disable")
    expected = json.loads(run_tool("llama-tokenize", "-m", path, *flags, stdin=text.encode()))
    actual = [int(id) for id in run_driver("untrusted", path, [text])[0].split()]

    first = next((i for i, (a, b) in enumerate(zip(actual, expected)) if a != b), len(expected))
    assert actual[first : first + 10] == expected[first : first + 10], f"from token {first}"
    assert len(actual) == len(expected) > 10_000
