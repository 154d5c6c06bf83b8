"""`response_format` through the official OpenAI SDK. Its argument is the base URL.

The model answers in prose at first, and with JSON in a code fence once it is corrected."""

import sys
from typing import Any

import openai
from pydantic import BaseModel

completions = openai.OpenAI(base_url=sys.argv[1], api_key="none").chat.completions
request: Any = {"model": "harness", "messages": [{"role": "user", "content": "Where?"}]}


class Place(BaseModel):
    city: str
    size: int | None


def ask(response_format: Any) -> Any:
    return completions.create(**request, response_format=response_format).choices[0].message.content


def refusal(kind: type[openai.APIError], response_format: Any) -> str:
    try:
        ask(response_format)
    except kind as error:
        return error.message
    raise AssertionError(f"{response_format!r} was answered")


def described(schema: Any) -> Any:
    return {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}


expected = Place(city="Bern", size=None)
assert completions.parse(**request, response_format=Place).choices[0].message.parsed == expected
with completions.stream(**request, response_format=Place) as stream:
    assert stream.get_final_completion().choices[0].message.parsed == expected
assert ask({"type": "json_object"}) == '{"city": "Bern", "size": null}'
assert ask({"type": "text"}) == "In Bern."
assert "is a required property" in refusal(
    openai.InternalServerError, described({"required": ["country"]})
)

for wrong, cause in [
    (described({"type": "text"}), "not a valid JSON Schema"),
    (described({"$ref": sys.argv[1] + "/models"}), "No file or URL is fetched"),
    ({"type": "json_schema"}, "must be an object"),
    ({"type": "xml"}, "response_format.type must be"),
]:
    assert cause in refusal(openai.BadRequestError, wrong)
