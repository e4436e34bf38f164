"""The tokenizer against the `tokenizers` package, on real vocabularies."""

import json
import random
import unicodedata
from pathlib import Path

import huggingface_hub
import pytest
import tokenizers

from tests.support.paths import DEMO, ROOT, unavailable
from tests.support.tokenizing import CJK, EMOJI, PROSE, SPACES, gemma, run_driver

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def demo():
    return json.loads((DEMO / "tokenizer.json").read_bytes())


def smollm2():
    try:
        path = huggingface_hub.hf_hub_download(SMOLLM2, "tokenizer.json", revision=SMOLLM2_REVISION)
    except OSError as error:
        unavailable(f"{SMOLLM2} cannot be downloaded: {error}")
    return json.loads(Path(path).read_bytes())


def llama3_settings():
    spec = smollm2()
    split = {"pattern": {"Regex": LLAMA3_PATTERN}, "behavior": "Isolated", "invert": False}
    byte_level = {**spec["decoder"], "add_prefix_space": False, "use_regex": False}
    spec["pre_tokenizer"]["pretokenizers"] = [{"type": "Split", **split}, byte_level]
    spec["post_processor"] = {"type": "Sequence", "processors": [byte_level, bos_template(spec)]}
    spec["model"]["ignore_merges"] = True
    del spec["model"]["merges"][30_000:]  # So that some whole words are out of the merges' reach.
    return spec


def qwen_settings():
    return {**llama3_settings(), "normalizer": {"type": "NFC"}}


def prefix_space_settings():
    spec = smollm2()
    digits, byte_level = spec["pre_tokenizer"]["pretokenizers"]
    digits["individual_digits"] = False
    byte_level["add_prefix_space"] = True
    return spec


def llama2_settings():
    spec = demo()
    steps = [{"type": "Prepend", "prepend": "▁"}, spec["normalizer"]]
    spec["normalizer"] = {"type": "Sequence", "normalizers": steps}
    spec["pre_tokenizer"] = None
    spec["post_processor"] = bos_template(spec)
    spec["decoder"]["decoders"].append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    for index, token in enumerate(spec["added_tokens"]):
        token.update(normalized=bool(index & 1), lstrip=bool(index & 2), rstrip=bool(index & 4))
    return spec


def metaspace_settings(scheme, split):
    spec = llama2_settings()
    spec["normalizer"] = None
    options = {"replacement": "▁", "prepend_scheme": scheme, "split": split}
    spec["pre_tokenizer"] = {"type": "Metaspace", **options}
    return spec


def bos_template(spec):
    token = spec["added_tokens"][2]
    name = token["content"]
    single = [{"SpecialToken": {"id": name, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {name: {"id": name, "ids": [token["id"]], "tokens": [name]}},
    }


SPECS = {
    "gemma": gemma,
    "demo": demo,
    "smollm2": smollm2,
    "llama3": llama3_settings,
    "qwen": qwen_settings,
    "prefix-space": prefix_space_settings,
    "llama2": llama2_settings,
    "metaspace-first": lambda: metaspace_settings("first", split=False),
    "metaspace-always": lambda: metaspace_settings("always", split=True),
}


class Pair:
    """One tokenizer.json, in our tokenizer and in the reference."""

    def __init__(self, spec, path):
        path.write_text(json.dumps(spec))
        self.path = path
        self.reference = tokenizers.Tokenizer.from_file(str(path))
        self.added = [token["content"] for token in spec["added_tokens"]]
        self.control = {t["id"]: t["content"] for t in spec["added_tokens"] if t["special"]}

    def run(self, mode, texts=()):
        return run_driver(mode, self.path, texts)

    def encode(self, mode, texts):
        return [[int(id) for id in line.split()] for line in self.run(mode, texts)]

    def assert_same(self, texts, mode="trusted"):
        self.reference.encode_special_tokens = mode == "untrusted"
        encoded = self.encode(mode, texts)
        assert len(encoded) == len(texts)
        for text, ids in zip(texts, encoded):
            expected = self.reference.encode(text, add_special_tokens=False).ids
            same = ids == expected  # Kept from pytest, which would compare long lists for minutes.
            assert same, f"{text[:200]!r} gave {ids[:50]}, not {expected[:50]}"


@pytest.fixture(scope="module", params=SPECS)
def pair(request, tmp_path_factory):
    return Pair(SPECS[request.param](), tmp_path_factory.mktemp("tokenizer") / "tokenizer.json")


def only(*names):
    return pytest.mark.parametrize("pair", names, indirect=True)


def test_prose_code_cjk_and_emoji(pair):
    code = [Path(__file__).read_text(), (ROOT / "common/tokenizer/bpe.cc").read_text()]
    markup = "<table>\n\t<tr><td> </td></tr>\r\n</table> <b>a</b> </i>"
    pair.assert_same(["", PROSE, (ROOT / "LICENSE").read_text(), *code, markup, CJK, EMOJI])


def test_decomposed_characters(pair):
    pair.assert_same([unicodedata.normalize("NFD", PROSE + CJK), "a\u0307\u0323 \u212b \u0301"])


def test_whitespace_runs(pair):
    runs = [space * count for space in SPACES for count in (1, 2, 3, 31, 32, 33, 100)]
    pair.assert_same([text for run in runs for text in (run, f"a{run}b", f"{run}\n 1!{run}")])


def test_random_text(pair):
    rng = random.Random(1)
    pools = [
        PROSE.split(),
        PROSE + CJK + EMOJI,
        SPACES,
        " ",
        [chr(code) for code in range(0x250)],
        [chr(code) for code in rng.sample(range(0x250, 0xD800), 2000)],
        ["'s", "'S", "'ſ", "'LL", "12345", "<0x41>", "<", ">"],
        list(pair.control.values()),
        pair.added[:200],
    ]
    pair.assert_same(
        [
            "".join(rng.choice(rng.choice(pools)) for _ in range(rng.randrange(40)))
            for _ in range(1500)
        ]
    )


@only("gemma", "smollm2")
def test_a_megabyte_paragraph(pair):
    words = (ROOT / "LICENSE").read_text().split() + PROSE.split()
    text = " ".join(random.Random(2).choices(words, k=200_000))
    assert len(text) > 1_000_000
    pair.assert_same([text])


@only("gemma", "smollm2", "llama3")
def test_megabyte_runs_of_one_character(pair):
    pair.assert_same([" " * 1_000_000 + "x", "a" * 1_000_000])


def test_untrusted_text_spells_control_tokens_as_text(pair):
    texts = [text for name in pair.control.values() for text in (name, f"a {name}{name}\n")]
    assert not any(pair.control.keys() & ids for ids in pair.encode("untrusted", texts))
    pair.assert_same(texts, "untrusted")


def test_prompt_prefix(pair):
    assert pair.encode("prefix", []) == [pair.reference.encode("").ids]


def test_every_token_has_the_bytes_that_it_adds_to_a_text(pair):
    ours = [bytes.fromhex(line).decode(errors="replace") for line in pair.run("bytes")]
    first = pair.reference.token_to_id("a")
    ids = range(pair.reference.get_vocab_size())
    expected = ["" if id in pair.control else pair.reference.decode([first, id])[1:] for id in ids]
    assert len(ours) == len(expected)
    assert [id for id in ids if ours[id] != expected[id]] == []
