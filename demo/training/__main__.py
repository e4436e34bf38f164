"""Trains demo/gemma3n-digits, whose card has the command."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import tokenizers

from demo.training import speech
from demo.training.learner import DigitLearner
from finetune import InputError, checkpoints, config, processes
from finetune.batches import rows_of_step
from finetune.datasets import Dataset, Datasets
from finetune.examples import Encoder, Example
from finetune.rows import Conversation, Json
from finetune.trainer import Trainer

MOST_DIGITS = 8
VALIDATION_ROWS = 96
INSTRUCTIONS = (
    "Transcribe this speech in its original language. Output only the transcription.",
    "Transcribe this speech in English. Output only the transcription.",
    "What digits are spoken in this recording? Please write down the numbers that you hear.",
)


def make_example(voices: speech.Voices, count: int, encoder: Encoder, seed: list[int]) -> Example:
    random = np.random.default_rng(seed)
    samples, words = speech.say(voices, count, encoder.max_samples, random)
    instruction = INSTRUCTIONS[random.integers(len(INSTRUCTIONS))].split()
    if random.random() < 0.6:
        start, end = sorted(random.integers(len(instruction) + 1, size=2))
        instruction = instruction[start:end]
    parts = [{"type": "text", "text": " ".join(instruction)}, {"type": "audio"}]
    messages: list[Json] = [
        {"role": "user", "content": parts if random.random() < 0.75 else parts[::-1]},
        {"role": "assistant", "content": words},
    ]
    return encoder.encode_decoded(Conversation(messages), [("audio", samples)])


def make_datasets(settings: config.Config, encoder: Encoder) -> Datasets:
    known, unseen = (speech.read_voices(settings.data.train, held) for held in (False, True))
    steps, batch = settings.steps or 1, settings.batch_size
    size = steps * batch
    step_of_row = np.argsort(rows_of_step(0, size, size, settings.seed)) // batch

    def training(row: int) -> Example:
        """A step's strings are all as long, to save padding. They grow over the first third."""
        step = int(step_of_row[row])
        most = min(MOST_DIGITS, 2 + 3 * MOST_DIGITS * step // steps)
        return make_example(known, 1 + step % most, encoder, [settings.seed, 0, row])

    def validation(row: int) -> Example:
        count = 1 + row * MOST_DIGITS // VALIDATION_ROWS
        return make_example(unseen, count, encoder, [settings.seed, 1, row])

    return Datasets(Dataset(size, training), Dataset(VALIDATION_ROWS, validation), digest="")


def train(settings: config.Config) -> None:
    source = settings.output / "untrained"
    if not source.exists():
        checkpoints.write_untrained(Path(settings.model), settings.seed, source)
    ids = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    digits = {
        ids[space + word]: digit for digit, word in enumerate(speech.WORDS) for space in ("", "▁")
    }
    data = make_datasets(settings, Encoder(source))
    with processes.join() as group:
        Trainer(settings, source, DigitLearner(source, settings, digits), data, group).run()


if __name__ == "__main__":
    try:
        train(config.load(Path("demo/gemma3n-digits/training.yaml"), sys.argv[1:]))
    except InputError as error:
        sys.exit(f"training: {error}")
