"""Decodes recordings and pictures much as the server does."""

from __future__ import annotations

import io
from pathlib import Path

import av
import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from finetune import InputError

SAMPLE_RATE = 16_000

Samples = NDArray[np.float32]


def _opened(file: Path | bytes) -> tuple[io.BytesIO, str]:
    if isinstance(file, bytes):
        return io.BytesIO(file), "the embedded file"
    try:
        return io.BytesIO(file.read_bytes()), str(file)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', error)}") from error


def read_audio(file: Path | bytes, max_samples: int) -> Samples:
    content, name = _opened(file)
    resampler = av.AudioResampler(format="fltp", rate=SAMPLE_RATE)
    pieces: list[Samples] = []

    def add(frame: av.AudioFrame | None) -> int:
        new = [
            part.to_ndarray().mean(axis=0, dtype=np.float32) for part in resampler.resample(frame)
        ]
        pieces.extend(new)
        return sum(map(len, new))

    length = 0
    try:
        # Without protocols, a playlist leads nowhere.
        with av.open(content, "r", options={"protocol_whitelist": "none"}) as container:
            for frame in container.decode(audio=0):
                length += add(frame)
                if length > max_samples:
                    break
        length += add(None)
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise InputError(f"{name} is not audio that can be decoded") from error
    if length > max_samples:
        seconds = max_samples / SAMPLE_RATE
        raise InputError(f"{name} is longer than the model's {seconds:.3g} s; split it")
    if length < SAMPLE_RATE // 20:
        raise InputError(f"{name} is shorter than 0.05 s")
    samples = np.concatenate(pieces)
    if not np.isfinite(samples).all():
        raise InputError(f"{name} holds samples that are not finite")
    return samples


def read_image(file: Path | bytes) -> PIL.Image.Image:
    """Upright, and blended on white."""
    content, name = _opened(file)
    try:
        image = PIL.ImageOps.exif_transpose(PIL.Image.open(content))
        if image.mode.startswith("I;16"):  # Converting would clip these, and not scale them.
            image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        white = PIL.Image.new("RGBA", image.size, "white")
        return PIL.Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{name} is not an image that can be decoded") from error
