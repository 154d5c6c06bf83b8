"""The official OpenAI SDK against `harness serve`. Arguments: the base URL, the key, a PNG."""

import base64
import sys
from pathlib import Path
from typing import Any

import openai

client = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2])


def ask(content: Any, **more: Any) -> Any:
    messages = [{"role": "user", "content": content}]
    return client.chat.completions.create(**{"model": "harness", "messages": messages, **more})


def refusal(kind: type[openai.APIError], content: Any, **more: Any) -> openai.APIError:
    try:
        list(ask(content, **more))
    except kind as error:
        return error
    raise AssertionError(f"{content!r} was answered")


assert [model.id for model in client.models.list()] == ["harness", "RH", "harness--scripted"]

answer = ask("Hello")
assert (answer.model, answer.object) == ("harness", "chat.completion")
assert answer.choices[0].message.content == "You said: Hello"
assert answer.choices[0].finish_reason == "stop"
assert (answer.usage.prompt_tokens, answer.usage.total_tokens) == (5000, 5007)

url = "data:image/png;base64," + base64.b64encode(Path(sys.argv[3]).read_bytes()).decode()
look = {"type": "text", "text": 'glob {"pattern": "**/*.png"}'}
answer = ask([look, {"type": "image_url", "image_url": {"url": url}}])
assert "inputs/images/image_000.png" in answer.choices[0].message.content

write = 'write_file {"path": "a", "content": "b"}'
*chunks, last = ask(write, stream=True, stream_options={"include_usage": True})
deltas = [chunk.choices[0].delta for chunk in chunks]
assert deltas[0].role == "assistant" and chunks[-1].choices[0].finish_reason == "stop"
assert deltas[1].reasoning_content.startswith("write_file")
assert "".join(delta.content or "" for delta in deltas) == ask(write).choices[0].message.content
assert (last.choices, last.usage.completion_tokens) == ([], 7)

assert "the script says no" in refusal(openai.InternalServerError, "fail").message
assert refusal(openai.InternalServerError, "fail", stream=True).type == "server_error"
assert "the script says no" in refusal(openai.APIError, f"{write} fail", stream=True).message
assert refusal(openai.BadRequestError, "Hello", model="gpt-4").type == "invalid_request_error"
refusal(openai.BadRequestError, [{"type": "image_url", "image_url": {"url": url[:-40]}}])
refusal(openai.BadRequestError, "Hello", extra_body={"workspace-root": "/"})
assert refusal(openai.APIStatusError, "x" * (2 << 20)).status_code == 413
client = client.with_options(api_key="wrong")
refusal(openai.AuthenticationError, "Hello")
