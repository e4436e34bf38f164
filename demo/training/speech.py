"""Joins recordings of single digits into strings, each a little different."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from finetune import InputError
from finetune.media import SAMPLE_RATE, Samples, read_audio

WORDS = "zero one two three four five six seven eight nine".split()
LONGEST_CLIP = 3 * SAMPLE_RATE
# One take in this many is kept for validation.
HELD_OUT = 10

# Each speaker's recordings, by digit.
Voices = list[list[list[Samples]]]


def read_voices(folder: Path, held_out: bool) -> Voices:
    """From files that are named digit_speaker_take.wav."""
    voices: dict[str, list[list[Samples]]] = {}
    for file in sorted(folder.glob("[0-9]_*_*.wav")):
        digit, speaker, take = file.stem.split("_")
        if (int(take) % HELD_OUT == 0) == held_out:
            clips = voices.setdefault(speaker, [[] for _ in WORDS])[int(digit)]
            clips.append(_trimmed(read_audio(file, LONGEST_CLIP)))
    if not voices or not all(clips for voice in voices.values() for clips in voice):
        raise InputError(f"{folder} needs every digit from each speaker, as digit_speaker_take.wav")
    return list(voices.values())


def _trimmed(samples: Samples) -> Samples:
    sounding = np.flatnonzero(np.abs(samples) > 0.005 * np.abs(samples).max())
    return samples[sounding[0] : sounding[-1] + 1]


def _at_pace(samples: Samples, pace: float) -> Samples:
    places = np.arange(0, len(samples) - 1, pace)
    return np.asarray(np.interp(places, np.arange(len(samples)), samples), np.float32)


def say(
    voices: Voices, count: int, longest: int, random: np.random.Generator
) -> tuple[Samples, str]:
    """Up to `count` digits, as many as fit in `longest` samples, and their words."""

    def pause(least: float, most: float) -> Samples:
        return np.zeros(int(random.uniform(least, most) * SAMPLE_RATE), np.float32)

    voice = voices[random.integers(len(voices))]
    pace, gap = random.uniform(0.88, 1.15), random.uniform(0.1, 0.45)
    pieces, last = [pause(0, 0.5)], pause(0.02, 0.4)
    digits: list[int] = []
    while len(digits) < count:
        # Repeats are the hardest to count.
        digit = digits[-1] if digits and random.random() < 0.1 else int(random.integers(10))
        clip = _at_pace(voice[digit][random.integers(len(voice[digit]))], pace)
        added = [pause(0.03, gap)] * bool(digits) + [clip * np.float32(random.uniform(0.6, 1))]
        if sum(map(len, [*pieces, *added, last])) > longest:
            break
        pieces += added
        digits.append(digit)

    samples = np.concatenate([*pieces, last])
    samples += random.uniform(-0.6, 0.6) * np.roll(samples, 2)  # Tilts the spectrum.
    samples *= 10 ** random.uniform(-1.7, -0.1) / np.abs(samples).max()
    if random.random() < 0.7:
        noise = np.abs(samples).max() * 10 ** random.uniform(-4, -1.8)
        samples += noise * random.standard_normal(len(samples), np.float32)
    return samples, " ".join(WORDS[digit] for digit in digits)
