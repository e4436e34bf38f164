"""Makes up a BPE tokenizer with the size and structure of Gemma's."""

from __future__ import annotations

import random
import string
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers

SEED = 1
SPACE = "▁"
LONGEST_PIECE = 12


@dataclass(frozen=True)
class Layout:
    """The ids that a model fixes. Made-up pieces of text take all the others."""

    size: int
    control_tokens: Mapping[str, int]
    # Byte b has the id first_byte + b. Free ids before it stay unused.
    first_byte: int
    # If set, free ids from this one on stay unused too.
    text_ids: int | None = None


def write(layout: Layout, path: Path) -> None:
    unused = [*range(layout.first_byte), *range(layout.text_ids or layout.size, layout.size)]
    spellings = {index: f"<unused{index}>" for index in unused}
    spellings.update({layout.first_byte + byte: f"<0x{byte:02X}>" for byte in range(256)})
    spellings.update({index: token for token, index in layout.control_tokens.items()})
    free = [index for index in range(layout.size) if index not in spellings]
    pieces = _grow_pieces(len(free))
    spellings.update(zip(free, pieces))

    vocabulary = {token: index for index, token in spellings.items()}
    result = Tokenizer(
        models.BPE(
            vocabulary, _merges(pieces), unk_token="<unk>", fuse_unk=True, byte_fallback=True
        )
    )
    result.normalizer = normalizers.Replace(" ", SPACE)
    result.decoder = decoders.Sequence(
        [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    result.add_special_tokens([AddedToken(t, normalized=False) for t in layout.control_tokens])
    result.save(str(path))


def write_sentencepiece(layout: Layout, folder: Path) -> None:
    """Writes the folder's tokenizer.json again as tokenizer.model."""
    model = sentencepiece_model_pb2.ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.trainer_spec.byte_fallback = True
    model.normalizer_spec.add_dummy_prefix = False
    vocabulary = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    for spelling in sorted(vocabulary, key=vocabulary.__getitem__):
        index = vocabulary[spelling]
        piece = model.pieces.add(piece=spelling, score=-index)
        if spelling in layout.control_tokens:
            piece.type = piece.UNKNOWN if spelling == "<unk>" else piece.CONTROL
        elif 0 <= index - layout.first_byte < 256:
            piece.type = piece.BYTE
    (folder / "tokenizer.model").write_bytes(model.SerializeToString())


def one_token_words(path: Path) -> list[str]:
    """The words, each with its leading space, that are one token in any order."""
    loaded = Tokenizer.from_file(str(path))
    pieces = sorted(piece for piece in loaded.get_vocab() if piece[0] == SPACE and piece != SPACE)
    return [" " + piece[1:] for piece in pieces if len(loaded.model.tokenize(piece)) == 1]


def _grow_pieces(count: int) -> list[str]:
    """Single characters, then joins of earlier pieces. A space can only begin a piece."""
    generator = random.Random(SEED)
    heads = [SPACE, *string.ascii_lowercase]
    tails = list(string.ascii_lowercase)
    pieces = dict.fromkeys([*heads, *string.ascii_uppercase, *string.digits, *string.punctuation])
    pieces["\n"] = None
    while len(pieces) < count:
        # The powers favour early pieces, as frequent syllables are favoured in real text.
        head = heads[int(len(heads) * generator.random() ** 3)]
        tail = tails[int(len(tails) * generator.random() ** 8)]
        piece = head + tail
        if len(piece) > LONGEST_PIECE or piece in pieces:
            continue
        pieces[piece] = None
        heads.append(piece)
        if piece[0] != SPACE:
            tails.append(piece)
    return list(pieces)


def _merges(pieces: list[str]) -> list[tuple[str, str]]:
    """Every way to make a piece of two others, as in a vocabulary converted from SentencePiece."""
    known = set(pieces)
    return [
        (piece[:cut], piece[cut:])
        for piece in pieces
        for cut in range(1, len(piece))
        if piece[:cut] in known and piece[cut:] in known
    ]
