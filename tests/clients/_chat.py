"""The Chat Completions API, which copilot.py and opencode.py mock."""

from __future__ import annotations

import uuid

from _mock import Json, Script

MODEL = "mock"


def build_chat_completion(path: str, body: Json, script: Script) -> list[Json] | None:
    """Return the stream chunks of the response to one request, or None if `path` is another endpoint."""
    if path != "/v1/chat/completions":
        return None
    # Auxiliary requests, such as title generation, declare no tools and must not consume a step of `script`.
    step = script.pop_next_step() if body.get("tools") else "Title"
    token = uuid.uuid4().hex[:24]
    delta: Json
    if isinstance(step, str):
        delta, finish_reason = {"content": step}, "stop"
    else:
        function = {"name": step.name, "arguments": step.input}
        call = {"index": 0, "id": f"call_{token}", "type": "function", "function": function}
        delta, finish_reason = {"tool_calls": [call]}, "tool_calls"
    chunk = {"id": f"chatcmpl-{token}", "object": "chat.completion.chunk", "created": 0}
    chunk |= {"model": body["model"]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return [
        {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}], "usage": usage},
    ]
