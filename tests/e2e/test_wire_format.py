"""Replies, chunks and errors as they are sent, against OpenAI's schema."""

import json

import pytest
from jsonschema import ValidationError

from tests.support.openai_schema import validate
from tests.support.requests import SAMPLE

CHAT = "/v1/chat/completions"
COMPLETION = {"model": "gpt-4o", "prompt": "one two", "max_tokens": 4, "temperature": 0}
LOGPROBS = {"logprobs": True, "top_logprobs": 3}


def post(server, path, body):
    response = server.http.post(path, json=body)
    assert response.status_code == 200, response.text
    assert response.headers["content-type"].startswith("application/json")
    return response.json()


def stream(server, path, body):
    response = server.http.post(path, json={**body, "stream": True})
    assert response.status_code == 200, response.text
    assert response.headers["content-type"].startswith("text/event-stream")
    *events, last, rest = response.content.decode().split("\n\n")
    assert (last, rest) == ("data: [DONE]", "")
    assert events and all(event.startswith("data: ") for event in events)
    return [json.loads(event.removeprefix("data: ")) for event in events]


@pytest.mark.parametrize("options", [{}, LOGPROBS, {"max_tokens": 1}, {"n": 3}], ids=str)
def test_a_chat_reply_fits_the_schema(demo_server, options):
    reply = post(demo_server, CHAT, {**SAMPLE.to_openai(), **options})
    validate(reply, "CreateChatCompletionResponse")


@pytest.mark.parametrize(
    "options", [{}, LOGPROBS, {"stream_options": {"include_usage": True}}], ids=str
)
def test_chat_chunks_fit_the_schema(demo_server, options):
    for chunk in stream(demo_server, CHAT, {**SAMPLE.to_openai(), **options}):
        validate(chunk, "CreateChatCompletionStreamResponse")


@pytest.mark.parametrize("options", [{}, {"logprobs": 2}], ids=str)
def test_a_completion_fits_the_schema(demo_server, options):
    reply = post(demo_server, "/v1/completions", {**COMPLETION, **options})
    validate(reply, "CreateCompletionResponse")


def test_completion_chunks_fit_the_schema(demo_server):
    *chunks, last = stream(demo_server, "/v1/completions", COMPLETION)
    validate(last, "CreateCompletionResponse")
    for chunk in chunks:
        # OpenAI sends null here too, although its schema does not allow it.
        assert chunk["choices"][0]["finish_reason"] is None
        chunk["choices"][0]["finish_reason"] = "stop"
        validate(chunk, "CreateCompletionResponse")


def test_the_model_list_fits_the_schema(demo_server):
    validate(demo_server.http.get("/v1/models").json(), "ListModelsResponse")


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [(CHAT, b"{", 400), (CHAT, b'{"model": "gpt-4o"}', 400), ("/v1/nothing", b"{}", 404)],
)
def test_an_error_fits_the_schema(demo_server, path, body, status):
    response = demo_server.http.post(
        path, content=body, headers={"content-type": "application/json"}
    )
    assert response.status_code == status
    validate(response.json(), "ErrorResponse")


def test_the_schema_rejects_a_wrong_chunk():
    choice = {"index": 0, "delta": {}, "finish_reason": None}
    chunk = {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
    validate({**chunk, "choices": [choice]}, "CreateChatCompletionStreamResponse")
    with pytest.raises(ValidationError):
        wrong = {**choice, "finish_reason": "tired"}
        validate({**chunk, "choices": [wrong]}, "CreateChatCompletionStreamResponse")


def test_a_stream_has_one_id_opens_with_the_role_and_ends_with_the_reason(demo_server):
    chunks = stream(demo_server, CHAT, SAMPLE.to_openai())
    choices = [chunk["choices"][0] for chunk in chunks]

    assert len({chunk["id"] for chunk in chunks}) == 1
    assert choices[0]["delta"]["role"] == "assistant"
    assert [choice["finish_reason"] for choice in choices] == [None] * (len(choices) - 1) + ["stop"]
    assert not any(chunk.get("usage") for chunk in chunks)


def test_usage_comes_in_a_last_chunk_of_its_own_on_request(demo_server):
    post(demo_server, CHAT, SAMPLE.to_openai())  # So that both find the prompt cached.
    body = {**SAMPLE.to_openai(), "stream_options": {"include_usage": True}}
    *chunks, last = stream(demo_server, CHAT, body)

    assert last["choices"] == []
    assert last["usage"] == post(demo_server, CHAT, SAMPLE.to_openai())["usage"]
    assert not any(chunk.get("usage") for chunk in chunks)
