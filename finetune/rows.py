"""Reads JSON Lines into conversations, as a chat template takes them."""

from __future__ import annotations

import base64
import binascii
import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from finetune import InputError
from finetune.config import Data

Json = dict[str, Any]

ROLES = {"developer": "system", **{role: role for role in ("system", "user", "assistant", "tool")}}
TYPE_NAMES: dict[type, str] = {str: "a string", list: "an array", dict: "an object"}
# By a part's type: its kind, and the keys under which OpenAI and transformers put its file.
MEDIA_PARTS = {
    "audio": ("audio", ("audio", "path", "url")),
    "audio_url": ("audio", ("audio_url",)),
    "input_audio": ("audio", ("input_audio",)),
    "image": ("image", ("image", "path", "url")),
    "image_url": ("image", ("image_url",)),
}


@dataclass(frozen=True)
class Medium:
    kind: str
    file: Path | bytes


@dataclass
class Conversation:
    # A medium's part has only its type, and the files are in `media`, in order.
    messages: list[Json] = field(default_factory=list)
    media: list[Medium] = field(default_factory=list)
    tools: list[Json] | None = None


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    content: bytes

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def read_rows(path: Path) -> Iterator[Row]:
    try:
        content = path.read_bytes()
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16").encode()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    # As bytes, since text would also be split at the Unicode separators that JSON strings may hold.
    for number, line in enumerate(content.splitlines(), start=1):
        # Files that were joined have a BOM further on.
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield Row(path, number, line)


def parse(row: Row, data: Data) -> Conversation:
    try:
        record = json.loads(row.content.decode())
        json.dumps(record, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except UnicodeError as error:
        raise InputError("is not valid UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not one line of JSON ({error})") from error
    if not isinstance(record, dict):
        raise InputError("is not a JSON object")
    if record.get("messages") is None:
        return _from_fields(record, data)

    conversation = Conversation(tools=_get(record, "tools", list, "", optional=True) or None)
    for index, message in enumerate(_get(record, "messages", list, "")):
        _add_message(message, f"messages[{index}].", row.path.parent, conversation)
    if not any(message["role"] == "assistant" for message in conversation.messages):
        raise InputError("has no assistant's message to learn from")
    return conversation


def _from_fields(record: Json, data: Data) -> Conversation:
    messages = []
    for role, key in (("user", data.prompt_field), ("assistant", data.answer_field)):
        if key not in record:
            raise InputError(f"has neither messages nor {key}; its keys are {list(record)}")
        is_number = isinstance(record[key], (int, float))
        text = json.dumps(record[key]) if is_number else _get(record, key, str, "")
        messages.append({"role": role, "content": text})
    return Conversation(messages)


def _get(holder: Any, key: str, kind: type, place: str, optional: bool = False) -> Any:
    if not isinstance(holder, dict):
        raise InputError(f"{place.rstrip('.')} must be an object")
    value = holder.get(key)
    if isinstance(value, kind) or (value is None and optional):
        return value
    expected = TYPE_NAMES[kind]
    raise InputError(f"{place}{key} {'is missing' if value is None else f'must be {expected}'}")


def _add_message(given: Any, place: str, folder: Path, conversation: Conversation) -> None:
    role = ROLES.get(_get(given, "role", str, place).strip().lower())
    if role is None:
        raise InputError(f"{place}role is {given['role']!r}, but must be one of {', '.join(ROLES)}")
    if given.get("weight") not in (None, 1):
        raise InputError(f"{place}weight must be 1, since every assistant's message is learned")
    message: Json = {"role": role, "content": given.get("content")}
    for key in ("name", "tool_call_id", "reasoning", "reasoning_content"):
        if text := _get(given, key, str, place, optional=True):
            message[key] = text
    if calls := _get(given, "tool_calls", list, place, optional=True):
        message["tool_calls"] = [
            _call(call, f"{place}tool_calls[{index}].") for index, call in enumerate(calls)
        ]
        message["content"] = message["content"] or ""
    if not isinstance(message["content"], str):
        before = len(conversation.media)
        message["content"] = [
            _part(part, f"{place}content[{index}].", folder, conversation.media)
            for index, part in enumerate(_get(given, "content", list, place))
        ]
        if role != "user" and len(conversation.media) > before:
            raise InputError(f"{place}content has media, which only a user's message may hold")
    conversation.messages.append(message)


def _call(call: Any, place: str) -> Json:
    function = _get(call, "function", dict, place)
    name = _get(function, "name", str, f"{place}function.")
    arguments = function.get("arguments") or {}
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise InputError(f"{place}function.arguments must be a JSON object")
    return {"id": call.get("id"), "function": {"name": name, "arguments": arguments}}


def _part(part: Any, place: str, folder: Path, media: list[Medium]) -> Json:
    kind = _get(part, "type", str, place)
    if kind == "text":
        return {"type": "text", "text": _get(part, "text", str, place)}
    if kind not in MEDIA_PARTS:
        raise InputError(f"{place}type is {kind!r}, but must be text, {', '.join(MEDIA_PARTS)}")
    kind, keys = MEDIA_PARTS[kind]
    key = next((key for key in keys if part.get(key) is not None), keys[0])
    if isinstance(part.get(key), dict):
        part, place, key = part[key], f"{place}{key}.", "data" if key == "input_audio" else "url"
    source = _get(part, key, str, place)
    if key == "data" or source.startswith("data:"):
        try:
            file = base64.b64decode("".join(source.rpartition(",")[2].split()), validate=True)
        except (binascii.Error, ValueError) as error:
            raise InputError(f"{place}{key} is not valid base64") from error
        media.append(Medium(kind, file))
    elif source.startswith(("http://", "https://")):
        raise InputError(f"{place}{key} is a URL; download the file, and give its path")
    else:
        media.append(Medium(kind, folder / source.removeprefix("file://")))
    return {"type": kind}
