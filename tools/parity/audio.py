"""Clips that both sides read as the same samples, since neither has to resample them."""

from __future__ import annotations

import io
import wave
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class Audio:
    """A WAV file of 16-bit mono samples at SAMPLE_RATE."""

    wav: bytes = field(repr=False)

    @staticmethod
    def read(path: Path) -> Audio:
        return Audio(path.read_bytes())

    def samples(self) -> NDArray[np.float32]:
        with wave.open(io.BytesIO(self.wav)) as file:
            found = (file.getnchannels(), 8 * file.getsampwidth(), file.getframerate())
            if found != (1, 16, SAMPLE_RATE):
                raise ValueError(f"(channels, bits, rate) is {found}, not (1, 16, {SAMPLE_RATE})")
            pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return np.asarray(pcm / 32768, np.float32)


def synthetic_clip(samples: int, seed: int = 0) -> Audio:
    """Gliding tones that swell and fade over noise, so that no two frames are alike."""
    random = np.random.default_rng([seed, samples])
    time = np.arange(samples) / SAMPLE_RATE
    signal = 0.02 * random.standard_normal(samples)
    for pitch in random.uniform(100, 6000, size=5):
        glide, swell = random.uniform(0.5, 4, size=2)
        phase = 2 * np.pi * pitch * time + 0.2 * pitch / glide * np.sin(2 * np.pi * glide * time)
        signal += 0.15 * np.cos(np.pi * swell * time) ** 2 * np.sin(phase)

    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(SAMPLE_RATE)
        file.writeframes(np.round(32767 * signal).astype("<i2").tobytes())
    return Audio(buffer.getvalue())
