"""Gemma 3n."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoProcessor, Gemma3nForCausalLM, Gemma3nForConditionalGeneration

from ..recorder import Recorder
from ..request import Request
from .family import Inputs
from .llama import Llama


class Gemma3n:
    model_class: Any = Gemma3nForConditionalGeneration

    def adapt(self, model: Any) -> None:
        """Encodes each clip alone. In a batch, padding changes a clip's last row."""
        encode = model.model.get_audio_features

        def encode_each(mel: torch.Tensor, padding: torch.Tensor, **options: Any) -> Any:
            clips = [encode(m[~p][None], p[~p][None], **options) for m, p in zip(mel, padding)]
            output = clips[0]
            rows = [clip.pooler_output[0] for clip in clips]
            masks = [clip.audio_mel_mask[0] for clip in clips]
            output.pooler_output = pad_sequence(rows, batch_first=True)
            output.audio_mel_mask = pad_sequence(masks, batch_first=True, padding_value=True)
            return output

        model.model.get_audio_features = encode_each

    def load_processor(self, folder: Path) -> Any:
        return AutoProcessor.from_pretrained(folder)

    def encode(self, processor: Any, prompt: str, request: Request) -> Inputs:
        clips = [clip.samples() for clip in request.clips()]
        images = [image.decode() for image in request.images()]
        encoded = processor(
            text=[prompt],
            audio=clips or None,
            images=[images] if images else None,
            add_special_tokens=False,
            return_tensors="pt",
        )
        inputs = {name: encoded[name] for name in ("input_ids", "pixel_values") if name in encoded}
        if clips:
            # Beside a longer clip, a clip would also gain frames.
            alone = [processor.feature_extractor([clip], return_tensors="pt") for clip in clips]
            for name in ("input_features", "input_features_mask"):
                inputs[name] = pad_sequence([clip[name][0] for clip in alone], batch_first=True)
        return inputs

    def record(self, model: Any, inputs: Inputs, recorder: Recorder) -> None:
        def observe_merge(_: Any, *__: Any, **arguments: torch.Tensor) -> None:
            for medium in ("image", "audio"):
                if (rows := arguments.get(f"{medium}_features")) is not None:
                    recorder.add(f"{medium}.rows", rows.flatten(0, 1))

        if "pixel_values" in inputs:
            _record_vision(model.model.vision_tower.timm_model, inputs, recorder)
        if "input_features" in inputs:
            _record_audio(model.model.audio_tower, inputs, recorder)
        recorder.on_call(model.model, "get_placeholder_mask", observe_merge)
        _record_decoder(model.model.language_model, recorder)


class Gemma3nText(Llama):
    """The decoder by itself, whose prompts are made as any text model's are."""

    model_class: Any = Gemma3nForCausalLM

    def record(self, model: Any, inputs: Inputs, recorder: Recorder) -> None:
        _record_decoder(model.model, recorder)


def _channels_last(maps: torch.Tensor) -> torch.Tensor:
    """From [items, channels, height, width] to [items * height * width, channels]."""
    return maps.permute(0, 2, 3, 1).flatten(0, 2)


def _record_vision(tower: Any, inputs: Inputs, recorder: Recorder) -> None:
    recorder.add("image.pixels", _channels_last(inputs["pixel_values"]))
    recorder.on_output(tower.conv_stem, "image.stem", _channels_last)
    for index, stage in enumerate(tower.blocks):
        recorder.on_output(stage, f"image.stage.{index}", _channels_last)
    recorder.on_output(tower.msfa, "image.output", _channels_last)


def _record_audio(tower: Any, inputs: Inputs, recorder: Recorder) -> None:
    subsampler = tower.subsample_conv_projection
    recorder.add("audio.mel", inputs["input_features"][inputs["input_features_mask"].bool()])
    recorder.on_output(subsampler.conv_0, "audio.conv.0", _channels_last)
    recorder.on_output(subsampler.conv_1, "audio.conv.1", _channels_last)
    recorder.on_output(subsampler, "audio.subsampled", lambda x: x[0])
    for index, block in enumerate(tower.conformer):
        recorder.on_output(block, f"audio.block.{index}", lambda x: x[0])
    recorder.on_output(tower, "audio.output", lambda output: output.last_hidden_state[0])


def _record_decoder(decoder: Any, recorder: Recorder) -> None:
    def side_by_side(planes: torch.Tensor) -> torch.Tensor:
        return planes[:, 0].transpose(0, 1)  # From [planes, 1, positions, hidden].

    def observe_ple(ple: torch.Tensor, embeddings: torch.Tensor, _: Any) -> None:
        recorder.add("embeddings", embeddings[0])
        recorder.add("ple", ple[0])

    recorder.on_call(decoder, "project_per_layer_inputs", observe_ple)
    recorder.on_call(
        decoder.layers[0].altup, "predict", lambda _, x: recorder.add("planes", side_by_side(x))
    )
    for index, layer in enumerate(decoder.layers):
        recorder.on_output(layer, f"layer.{index}", side_by_side)
    recorder.on_call(decoder.norm, "forward", lambda _, x: recorder.add("collapsed", x[0]))
