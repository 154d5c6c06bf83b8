"""The rules of Anthropic's Messages API, in its own words."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from anthropic.types import message_create_params as params
from parts import decode_image, schema_error, subschemas
from refusal import Refusal
from sdk_types import Mismatch, check

TOOL_NAME = r"^[a-zA-Z0-9_-]{1,128}$"
PROPERTY_NAME = r"^[a-zA-Z0-9_.-]{1,64}$"
CALL_ID = r"^[a-zA-Z0-9_-]+$"
MAX_REQUEST_BYTES = 32_000_000
MAX_IMAGE_BYTES = 5 << 20
NOT_IN_OUTPUT = {
    *("oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems", "uniqueItems"),
}


def check_messages(body: Any) -> None:
    if len(json.dumps(body)) > MAX_REQUEST_BYTES:
        raise Refusal("Request exceeds the maximum size", status=413)
    check_types(body)
    check_tools(body)
    check_thinking(body)
    check_output_format(body)
    check_empty_content(body)
    check_pairing(body["messages"])
    check_cache_marks(body)
    check_images(body["messages"])


def check_types(body: Any) -> None:
    streaming, plain = params.MessageCreateParamsStreaming, params.MessageCreateParamsNonStreaming
    try:
        check(body, streaming if body.get("stream") else plain)
    except Mismatch as mismatch:
        problem = {
            "unknown": "Extra inputs are not permitted",
            "missing": "Field required",
            "invalid": f"Input should be {mismatch.expected}",
        }[mismatch.problem]
        raise Refusal(f"{'.'.join(map(str, mismatch.path))}: {problem}") from None


def check_tools(body: Any) -> None:
    tools = body.get("tools", [])
    for index, tool in enumerate(tools):
        path, schema = f"tools.{index}.custom", tool["input_schema"]
        if not re.fullmatch(TOOL_NAME, tool["name"]):
            raise Refusal(f"{path}.name: String should match pattern '{TOOL_NAME}'")
        path += ".input_schema"
        if schema.get("type") != "object":
            raise Refusal(f"{path}.type: Input should be 'object'")
        if schema.keys() & {"oneOf", "allOf", "anyOf"}:
            raise Refusal(
                f"{path}: input_schema does not support oneOf, allOf, or anyOf at the top level"
            )
        if schema_error(schema):
            raise Refusal(
                f"{path}: JSON schema is invalid. It must match JSON Schema draft 2020-12"
            )
        if not all(re.fullmatch(PROPERTY_NAME, name) for name in schema.get("properties", {})):
            raise Refusal(
                f"{path}.properties: Property keys should match pattern '{PROPERTY_NAME}'"
            )
    if len({tool["name"] for tool in tools}) < len(tools):
        raise Refusal("tools: Tool names must be unique.")


def check_thinking(body: Any) -> None:
    budget = body.get("thinking", {}).get("budget_tokens")
    if budget is not None and budget < 1024:
        raise Refusal(
            "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
        )
    if budget is not None and budget >= body["max_tokens"]:
        raise Refusal("`max_tokens` must be greater than `thinking.budget_tokens`.")
    for path, block in blocks(body["messages"]):
        if block["type"] == "thinking" and not block["signature"]:
            raise Refusal(f"{path}: Invalid `signature` in `thinking` block")


def check_output_format(body: Any) -> None:
    path = "output_config.format.schema"
    for _, schema in subschemas(body.get("output_config", {}).get("format", {}).get("schema")):
        if unsupported := schema.keys() & NOT_IN_OUTPUT:
            raise Refusal(f"{path}: property '{unsupported.pop()}' is not supported")
        if "anyOf" in schema and schema.keys() & {"type", "properties"}:
            raise Refusal(f"{path}: 'type' and 'properties' are not supported beside 'anyOf'")
        if schema.get("minItems", 0) > 1:
            raise Refusal(f"{path}: 'minItems' values other than 0 or 1 are not supported")
        if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
            raise Refusal(
                f"{path}: For 'object' type, 'additionalProperties' must be explicitly set to false"
            )


def check_empty_content(body: Any) -> None:
    messages = body["messages"]
    if not messages:
        raise Refusal("messages: at least one message is required")
    for index, message in enumerate(messages):
        if not message["content"]:
            raise Refusal(
                f"messages.{index}: all messages must have non-empty content except for the "
                "optional final assistant message"
            )
    if messages[-1]["role"] == "assistant":
        raise Refusal(
            "This model does not support assistant message prefill. The conversation must end "
            "with a user message."
        )
    for _, block in blocks(messages):
        if block["type"] == "text" and not block["text"]:
            raise Refusal("messages: text content blocks must be non-empty")
        if block["type"] == "text" and block["text"].isspace():
            raise Refusal("messages: text content blocks must contain non-whitespace text")


def check_pairing(messages: list[Any]) -> None:
    seen: set[str] = set()
    awaited: list[str] = []
    for index, message in enumerate(messages):
        content = list_of(message["content"])
        for part, block in enumerate(content):
            if block["type"] != "tool_result":
                # The results must come before anything else in their message.
                break
            if block["tool_use_id"] not in awaited:
                raise Refusal(
                    f"messages.{index}.content.{part}: unexpected `tool_use_id` found in "
                    f"`tool_result` blocks: {block['tool_use_id']}. Each `tool_result` block must "
                    "have a corresponding `tool_use` block in the previous message."
                )
            awaited.remove(block["tool_use_id"])
        if awaited:
            raise Refusal(
                f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(awaited)}. Each `tool_use` block must have a "
                "corresponding `tool_result` block in the next message."
            )
        for part, block in enumerate(content):
            if block["type"] != "tool_use":
                continue
            path = f"messages.{index}.content.{part}"
            if not re.fullmatch(CALL_ID, block["id"]):
                raise Refusal(f"{path}.tool_use.id: String should match pattern '{CALL_ID}'")
            if block["id"] in seen:
                raise Refusal(f"{path}: `tool_use` ids must be unique")
            seen.add(block["id"])
            awaited.append(block["id"])


def check_cache_marks(body: Any) -> None:
    in_order = [
        *((f"tools.{index}", it) for index, it in enumerate(body.get("tools", []))),
        *((f"system.{index}", it) for index, it in enumerate(list_of(body.get("system")))),
        *blocks(body["messages"]),
    ]
    marks = [(path, it["cache_control"]) for path, it in in_order if it.get("cache_control")]
    if len(marks) > 4:
        raise Refusal(
            f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}."
        )
    for (_, earlier), (path, later) in pairwise(marks):
        if later.get("ttl") == "1h" and earlier.get("ttl") != "1h":
            raise Refusal(
                f"{path}.cache_control.ttl: a ttl='1h' cache_control block must not come after a "
                "ttl='5m' cache_control block."
            )


def check_images(messages: list[Any]) -> None:
    images = [(path, it["source"]) for path, it in blocks(messages) if it["type"] == "image"]
    if len(images) > 100:
        raise Refusal(f"Too much media: 0 document pages + {len(images)} images > 100")
    for path, source in images:
        path, size = f"{path}.image.source.base64", len(source["data"])
        if size > MAX_IMAGE_BYTES:
            raise Refusal(
                f"{path}: image exceeds 5 MB maximum: {size} bytes > {MAX_IMAGE_BYTES} bytes"
            )
        if not (image := decode_image(source["data"])):
            raise Refusal("Could not process image")
        if image.get_format_mimetype() != source["media_type"]:
            raise Refusal(
                f"{path}.data: Image does not match the provided media type {source['media_type']}"
            )
        too_large = f"{path}.data: At least one of the image dimensions exceed max allowed size"
        if max(image.size) > 8000:
            raise Refusal(f"{too_large}: 8000 pixels")
        if max(image.size) > 2000 and len(images) > 20:
            raise Refusal(f"{too_large} for many-image requests: 2000 pixels")


def blocks(messages: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yields each block with its path, and also those inside a tool's result."""
    for index, message in enumerate(messages):
        for part, block in enumerate(list_of(message["content"])):
            path = f"messages.{index}.content.{part}"
            yield path, block
            for place, inner in enumerate(list_of(block.get("content"))):
                yield f"{path}.tool_result.content.{place}", inner


def list_of(content: Any) -> list[Any]:
    return content if isinstance(content, list) else []
