"""Turns a conversation into the model's inputs, and marks the tokens that it should learn."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import tokenizers
import torch
from transformers import AutoConfig, AutoProcessor

from finetune import InputError
from finetune.media import SAMPLE_RATE, read_audio, read_image
from finetune.outlines import outlined
from finetune.rows import Conversation, Json

# The tokens that open and close a turn.
TURN_MARKS = {"gemma3n": ("<start_of_turn>", "<end_of_turn>"), "gemma4": ("<|turn>", "<turn|>")}
MODEL_HEADER = "model\n"
RESULT_MARKS = ("<|tool_response>", "<tool_response|>")
REASONING = {"reasoning", "reasoning_content"}
FEATURES = ("input_features", "input_features_mask", "pixel_values", "image_position_ids")
# Stands for "<" in a user's text while the template runs, so that the text spells no control token.
# Unicode keeps it for such private use.
HIDDEN_BRACKET = "\ufdd0"


@dataclass
class Example:
    ids: list[int] = field(default_factory=list)
    # Whether each token is one that the assistant writes.
    learned: list[bool] = field(default_factory=list)
    # A tensor for each medium, by the name of the model's argument.
    features: dict[str, list[torch.Tensor]] = field(default_factory=dict)


class Encoder:
    """Gives the tokens that the server would, from the checkpoint's own template and processor."""

    def __init__(self, folder: Path) -> None:
        config = AutoConfig.from_pretrained(folder)
        self.context_length: int = config.text_config.max_position_embeddings
        self._open, self._close = TURN_MARKS[config.model_type]
        self._processor = AutoProcessor.from_pretrained(folder)
        self._tokenizer = self._processor.tokenizer
        template = self._processor.chat_template or self._tokenizer.chat_template or ""
        self._template = template.removeprefix("\ufeff")
        if not self._template:
            raise InputError(f"{folder} has no chat template")
        self.max_samples = 30 * SAMPLE_RATE
        if config.model_type == "gemma3n":
            hop = self._processor.feature_extractor.hop_length
            row = 4 * config.audio_config.conf_reduction_factor * hop
            self.max_samples = min(self.max_samples, config.audio_soft_tokens_per_image * row)

        self._plain = tokenizers.Tokenizer.from_str(self._tokenizer.backend_tokenizer.to_str())
        self._plain.encode_special_tokens = True
        self._plain.no_truncation()
        self._plain.no_padding()
        added = self._plain.get_added_tokens_decoder()
        self._control = {token.content: id for id, token in added.items() if token.special}
        self._splitter = re.compile(f"({'|'.join(map(re.escape, self._control))})")

    def encode(self, conversation: Conversation) -> Example:
        media = [
            read_audio(medium.file, self.max_samples)
            if medium.kind == "audio"
            else read_image(medium.file)
            for medium in conversation.media
        ]
        kinds = [medium.kind for medium in conversation.media]
        return self.encode_decoded(conversation, list(zip(kinds, media)))

    def encode_decoded(
        self, conversation: Conversation, media: Sequence[tuple[str, Any]]
    ) -> Example:
        """`media` has the kind of each medium, and its samples or its picture."""
        example = Example()
        text = self._render(conversation)
        for kind in ("audio", "image"):
            placeholder = getattr(self._processor, f"{kind}_token")
            items = [item for its_kind, item in media if its_kind == kind]
            text, *after = text.split(placeholder)
            if len(after) != len(items):
                raise InputError(f"the template has room for {len(after)} of {len(items)} {kind}s")
            for item, rest in zip(items, after):
                text += self._expand(kind, placeholder, item, example) + rest
        self._tokenize(text, example)
        if not any(example.learned):
            raise InputError("the template writes no turn of the model's for it")
        return example

    def _render(self, conversation: Conversation) -> str:
        messages = conversation.messages
        uses_tools = conversation.tools or any("tool_calls" in message for message in messages)
        if uses_tools and "tool_calls" not in self._template:
            raise InputError("uses tools, which the model's chat template does not have")
        tools = outlined(conversation.tools) if conversation.tools else None
        thoughts = [message[key] for message in messages for key in REASONING & message.keys()]
        try:
            text = str(
                self._tokenizer.apply_chat_template(
                    _hidden([_with_joined_texts(message) for message in messages]),
                    tools=_hidden(tools),
                    chat_template=self._template,
                    tokenize=False,
                    enable_thinking=bool(thoughts),
                )
            )
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise InputError(f"the chat template refuses it: {error}") from error
        if any(_hidden(thought.strip()) not in text for thought in thoughts):
            raise InputError("has reasoning in a place where the chat template leaves it out")
        return text

    def _expand(self, kind: str, placeholder: str, item: Any, example: Example) -> str:
        """Adds a medium's features, and returns the text that stands for it."""
        medium = {"audio": [item]} if kind == "audio" else {"images": [[item]]}
        made = self._processor(
            text=[placeholder], add_special_tokens=False, return_tensors="pt", **medium
        )
        for name in FEATURES:
            if name in made:
                example.features.setdefault(name, []).append(made[name][0])
        return self._plain.decode(made["input_ids"][0].tolist(), skip_special_tokens=False)

    def _tokenize(self, text: str, example: Example) -> None:
        def add(ids: list[int], learned: bool) -> None:
            example.ids += ids
            example.learned += [learned] * len(ids)

        def plain(text: str) -> list[int]:
            shown = text.replace(HIDDEN_BRACKET, "<")
            return list(self._plain.encode(shown, add_special_tokens=False).ids)

        in_turn = in_result = False
        previous = ""
        for piece in filter(None, self._splitter.split(text)):
            if previous == self._open and piece.startswith(MODEL_HEADER):
                add(plain(MODEL_HEADER), False)
                piece, in_turn = piece.removeprefix(MODEL_HEADER), True
            # The model stops with the mark that opens the first result. The rest is given to it.
            in_result |= piece == RESULT_MARKS[0] and previous == RESULT_MARKS[1]
            ids = [self._control[piece]] if piece in self._control else plain(piece)
            add(ids, in_turn and not in_result)
            if piece in RESULT_MARKS:
                in_result = piece == RESULT_MARKS[0]
            if piece == self._close:
                in_turn = in_result = False
            previous = piece


def _with_joined_texts(message: Json) -> Json:
    """As the server joins them, since templates trim each text and then run them together."""
    if isinstance(message["content"], str):
        return message
    parts: list[Json] = []
    for part in (each for each in message["content"] if each.get("text") != ""):
        if part["type"] == "text" and parts and parts[-1]["type"] == "text":
            before, after = parts.pop()["text"], part["text"]
            are_apart = before[-1] in string.whitespace or after[0] in string.whitespace
            part = {"type": "text", "text": before + ("" if are_apart else "\n") + after}
        parts.append(part)
    is_text = all(part["type"] == "text" for part in parts)
    return {**message, "content": "".join(part["text"] for part in parts) if is_text else parts}


def _hidden(value: Any) -> Any:
    if isinstance(value, str):
        if HIDDEN_BRACKET in value:
            raise InputError("holds the noncharacter U+FDD0")
        return value.replace("<", HIDDEN_BRACKET)
    if isinstance(value, list):
        return [_hidden(item) for item in value]
    if isinstance(value, dict):
        return {_hidden(key): _hidden(item) for key, item in value.items()}
    return value
