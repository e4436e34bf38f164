"""Awkward texts, a real vocabulary, and the program that runs the tokenizer."""

import json
import lzma
import subprocess

from tests.support.paths import BIN, shared

PROSE = (
    "It's 6:45, and THEY'LL say the café's naïve owner paid $1,234,567.89 — didn't she? "
    "Übermäßig große Straßen. Привет, мир! مرحبا بالعالم ١٢٣ नमस्ते दुनिया ½ Ⅷ x² "
)
CJK = "今天天气很好，我们去公园。日本語のテキストとカタカナ。한국어 문장입니다. 𠜎𠜱𪚥"
EMOJI = "👩‍👩‍👧‍👦 🏳️‍🌈🇯🇵 👍🏽🫠 ❤️‍🔥 1️⃣ \U0010ffff\ufffd\ufeff"
SPACES = " \t\n\r\x0b\x0c\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000▁"


def gemma():
    return json.loads(
        lzma.decompress(shared("data/gemma3-tokenizer/tokenizer.json.xz").read_bytes())
    )


def run_driver(mode, path, texts=()):
    lines = "".join(text.encode().hex() + "\n" for text in texts)
    command = [BIN / "tokenizer_driver", mode, path]
    result = subprocess.run(command, input=lines, text=True, stdout=subprocess.PIPE, check=True)
    return result.stdout.splitlines()
