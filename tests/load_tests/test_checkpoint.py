"""The benchmark's checkpoints have the published layout, and ordinary tools can read them."""

import csv
import json

import pytest
import torch
from benchmark import checkpoint, gemma3n, gemma4, tokenizer
from safetensors.torch import load_file
from tokenizers import Tokenizer

from tests.support.paths import shared


@pytest.mark.parametrize(
    ("family", "size", "listing"),
    [
        (gemma4, gemma4.E2B, "gemma-4-E2B-it/safetensors.tsv"),
        (gemma4, gemma4.E4B, "gemma-4-E4B-it/safetensors.derived.tsv"),
        (gemma3n, gemma3n.E2B, "gemma-3n-E2B-it/safetensors.derived.tsv"),
        (gemma3n, gemma3n.E4B, "gemma-3n-E4B-it/safetensors.derived.tsv"),
    ],
)
def test_names_and_shapes_are_the_published_ones(family, size, listing):
    with shared(f"checkpoints/{listing}").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    published = [(row["name"], json.loads(row["shape"])) for row in rows]
    described = [(tensor.name, list(tensor.shape)) for tensor in family.describe(size).tensors]
    assert sorted(described) == sorted(published)


@pytest.mark.parametrize("name", ["E2B", "E4B"])
@pytest.mark.parametrize(("family", "version"), [(gemma4, "4"), (gemma3n, "3n")])
def test_every_setting_has_its_published_value(family, version, name):
    def check(ours, published, where):
        if not isinstance(ours, dict):
            assert ours == published, where
            return
        for key, value in ours.items():
            check(value, published[key], f"{where}: {key}")

    configs = json.loads(json.dumps(family.describe(getattr(family, name)).configs))
    for file in configs.keys() - {"tokenizer_config.json"}:
        published = json.loads(shared(f"checkpoints/gemma-{version}-{name}-it/{file}").read_text())
        check(configs[file], published, file)


def test_weights_have_the_described_spread_and_no_row_repeats(tmp_path):
    tensors = [
        checkpoint.Tensor("table", (3001, 1024)),
        checkpoint.Tensor("bound", (), mean=-12, std=0),
    ]
    checkpoint.write_safetensors(tensors, tmp_path / "model.safetensors")
    loaded = load_file(tmp_path / "model.safetensors")
    assert loaded["bound"].item() == -12
    assert loaded["table"].dtype == torch.bfloat16
    table = loaded["table"].float()
    assert table.std().item() == pytest.approx(0.03, rel=0.01)
    assert len({row.tobytes() for row in table.numpy()}) == 3001


def test_each_word_is_one_token_in_any_order(tmp_path):
    layout = tokenizer.Layout(size=3000, control_tokens={"<unk>": 3, "<x>": 2990}, first_byte=10)
    path = tmp_path / "tokenizer.json"
    tokenizer.write(layout, path)
    loaded = Tokenizer.from_file(str(path))
    words = tokenizer.one_token_words(path)
    assert loaded.get_vocab_size() == 3000
    assert loaded.encode("<x>é").ids == [2990, 10 + 0xC3, 10 + 0xA9]
    assert len(words) > 100
    assert len(loaded.encode("".join(reversed(words))).ids) == len(words)
