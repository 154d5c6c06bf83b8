"""The rules of OpenAI's Chat Completions and Responses APIs, in its own words. As Gemini speaks
Chat Completions too, that dialect also has Gemini's rule against lists of types."""

import json
import re
from typing import Any

from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from parts import decode_image, schema_error, subschemas
from refusal import Refusal
from sdk_types import Mismatch, check

NAME = r"^[a-zA-Z0-9_-]+$"
MAX_NAME = 64
MAX_CHAT_TOOLS = 128
NOT_STRICT = {"allOf", "oneOf", "not", "if", "dependentRequired", "prefixItems", "uniqueItems"}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def check_chat(body: Any) -> None:
    streaming, plain = chat.CompletionCreateParamsStreaming, chat.CompletionCreateParamsNonStreaming
    check_types(body, streaming if body.get("stream") else plain)
    tools = body.get("tools", [])
    if len(tools) > MAX_CHAT_TOOLS:
        raise Refusal(
            f"Invalid 'tools': array too long. Expected an array with maximum length "
            f"{MAX_CHAT_TOOLS}, but got an array with length {len(tools)} instead.",
            "tools",
            "array_above_max_length",
        )
    if "tool_choice" in body and not tools:
        raise Refusal(
            "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are "
            "specified.",
            "tool_choice",
        )
    for index, tool in enumerate(tools):
        check_function(tool["function"], f"tools[{index}].function")
        check_type_lists(tool["function"].get("parameters"), index)
    for index, message in enumerate(body["messages"]):
        check_chat_message(message, f"messages[{index}]")
    check_chat_pairing(body["messages"])
    wanted = body.get("response_format", {})
    check_format({**wanted, **wanted.get("json_schema", {})}, body["messages"], "response_format")


def check_responses(body: Any) -> None:
    streaming = responses.ResponseCreateParamsStreaming
    check_types(
        body, streaming if body.get("stream") else responses.ResponseCreateParamsNonStreaming
    )
    for index, tool in enumerate(body.get("tools", [])):
        check_function(tool, f"tools[{index}]")
    items = body["input"]
    for index, item in enumerate(items):
        if item.get("type") == "reasoning":
            check_reasoning(item, items[index + 1 :], body.get("store", True))
        if item.get("type") == "function_call":
            check_name(item["name"], f"input[{index}].name")
            check_length(item["call_id"], 64, f"input[{index}].call_id")
        parts = item.get("output") or item.get("content")
        for part in parts if isinstance(parts, list) else []:
            if part["type"] == "input_image" and not is_image(part["image_url"]):
                raise Refusal(
                    "The image data you provided does not represent a valid image. Please check "
                    "your input and try again.",
                    "input",
                    "invalid_value",
                )
    ids = [item["id"] for item in items if item.get("type") == "message" and "id" in item]
    if repeated := [it for it in ids if ids.count(it) > 1]:
        raise Refusal(
            f"Duplicate item found with id {repeated[0]}. Remove duplicate items from your input "
            "and try again.",
            "input",
        )
    check_responses_pairing(items)
    check_format(body.get("text", {}).get("format", {}), items, "text.format")


def check_types(body: Any, kind: Any) -> None:
    try:
        check(body, kind)
    except Mismatch as mismatch:
        steps = (f"[{it}]" if isinstance(it, int) else f".{it}" for it in mismatch.path)
        path = "".join(steps).removeprefix(".")
        message, code = {
            "unknown": (f"Unknown parameter: '{path}'.", "unknown_parameter"),
            "missing": (f"Missing required parameter: '{path}'.", "missing_required_parameter"),
            "invalid": (
                f"Invalid type for '{path}': expected {mismatch.expected}.",
                "invalid_type",
            ),
        }[mismatch.problem]
        raise Refusal(message, path, code) from None


def check_length(text: str, most: int, path: str) -> None:
    if len(text) > most:
        raise Refusal(
            f"Invalid '{path}': string too long. Expected a string with maximum length {most}, "
            f"but got a string with length {len(text)} instead.",
            path,
            "string_above_max_length",
        )


def check_name(name: str, path: str) -> None:
    check_length(name, MAX_NAME, path)
    if not re.fullmatch(NAME, name):
        raise Refusal(
            f"Invalid '{path}': string does not match pattern. Expected a string that matches the "
            f"pattern '{NAME}'.",
            path,
            "invalid_value",
        )


def check_function(function: Any, path: str) -> None:
    check_name(function["name"], f"{path}.name")
    if problem := schema_problem(function.get("parameters") or {"type": "object"}):
        raise Refusal(
            f"Invalid schema for function '{function['name']}': {problem}.",
            f"{path}.parameters",
            "invalid_function_parameters",
        )


def schema_problem(schema: Any) -> str | None:
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        return (
            "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at "
            "the top level"
        )
    if error := schema_error(schema):
        return error
    for path, inner in subschemas(schema):
        if inner.get("type") == "array" and "items" not in inner:
            return f"In context={tuple(map(str, path))}, array schema missing items"
        try:
            re.compile(inner.get("pattern", ""))
        except re.error:
            return f"{inner['pattern']!r} is not a 'regex'"
    return None


def check_format(wanted: Any, messages: Any, path: str) -> None:
    if wanted.get("type") == "json_object" and "json" not in json.dumps(messages).lower():
        raise Refusal(
            "'messages' must contain the word 'json' in some form, to use "
            f"'{path}' of type 'json_object'.",
            "messages",
        )
    if wanted.get("type") == "json_schema":
        check_name(wanted["name"], f"{path}.name")
        if problem := format_problem(wanted["schema"], wanted.get("strict", False)):
            raise Refusal(
                f"Invalid schema for response_format '{wanted['name']}': {problem}.", path
            )


def format_problem(schema: Any, is_strict: bool) -> str | None:
    if schema.get("type") != "object":
        return "schema must be a JSON Schema of 'type: \"object\"'"
    for path, inner in subschemas(schema) if is_strict else []:
        if problem := strict_problem(inner):
            return f"In context={tuple(map(str, path))}, {problem}"
    return schema_error(schema)


def strict_problem(schema: Any) -> str | None:
    if forbidden := schema.keys() & NOT_STRICT:
        return f"'{forbidden.pop()}' is not permitted"
    if not schema.keys() & {"type", "anyOf", "$ref"}:
        return "schema must have a 'type' key"
    if schema.get("format", "date") not in FORMATS:
        return f"'{schema['format']}' is not a valid format"
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        return "'additionalProperties' is required to be supplied and to be false"
    if optional := schema.get("properties", {}).keys() - set(schema.get("required", [])):
        return (
            "'required' is required to be supplied and to be an array including every key in "
            f"properties. Missing '{optional.pop()}'"
        )
    return None


def check_type_lists(schema: Any, index: int) -> None:
    if any(isinstance(inner.get("type"), list) for _, inner in subschemas(schema)):
        raise Refusal(
            'Invalid JSON payload received. Unknown name "type" at '
            f"'tools[0].function_declarations[{index}].parameters': Proto field is not repeating, "
            "cannot start list."
        )


def check_chat_message(message: Any, path: str) -> None:
    content = message.get("content")
    if content is None and "tool_calls" not in message:
        raise Refusal(
            "Invalid value for 'content': expected a string, got null.", f"{path}.content"
        )
    for field in ("content", "tool_calls"):
        if message.get(field) == []:
            raise Refusal(
                f"Invalid '{path}.{field}': empty array. Expected an array with minimum length 1, "
                "but got an empty array instead.",
                f"{path}.{field}",
                "empty_array",
            )
    for index, call in enumerate(message.get("tool_calls", [])):
        check_length(call["id"], 40, f"{path}.tool_calls[{index}].id")
        check_name(call["function"]["name"], f"{path}.tool_calls[{index}].function.name")
    for part in content if isinstance(content, list) else []:
        if part["type"] == "image_url" and not is_image(part["image_url"]["url"]):
            raise Refusal(
                "You uploaded an unsupported image. Please make sure your image has of one the "
                "following formats: ['png', 'jpeg', 'gif', 'webp'].",
                code="invalid_image_format",
            )


def check_chat_pairing(messages: list[Any]) -> None:
    awaited: list[str] = []
    for index, message in enumerate([*messages, {"role": "end"}]):
        if message["role"] == "tool" and message["tool_call_id"] in awaited:
            awaited.remove(message["tool_call_id"])
        elif message["role"] == "tool":
            raise Refusal(
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                "message with 'tool_calls'.",
                f"messages.[{index}].role",
            )
        elif awaited:
            raise Refusal(
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'. The following tool_call_ids did not have "
                f"response messages: {', '.join(awaited)}",
                f"messages.[{index}].role",
            )
        else:
            awaited = [call["id"] for call in message.get("tool_calls", [])]


def check_responses_pairing(items: list[Any]) -> None:
    awaited: list[str] = []
    for item in items:
        if item.get("type") == "function_call":
            awaited.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            if item["call_id"] not in awaited:
                raise Refusal(
                    f"No tool call found for function call output with call_id {item['call_id']}.",
                    "input",
                )
            awaited.remove(item["call_id"])
    if awaited:
        raise Refusal(f"No tool output found for function call {awaited[0]}.", "input")


def check_reasoning(item: Any, later: list[Any], is_stored: bool) -> None:
    if not is_stored and not item.get("encrypted_content"):
        raise Refusal(
            f"Item with id '{item['id']}' not found. Items are not persisted when `store` is set "
            "to false. Try again with `store` set to true, or remove this item from your input.",
            "input",
            status=404,
        )
    if not later or later[0].get("role") == "user":
        raise Refusal(
            f"Item '{item['id']}' of type 'reasoning' was provided without its required following "
            "item.",
            "input",
        )


def is_image(url: str) -> bool:
    found = re.match(r"data:image/\w+;base64,", url)
    return found is not None and decode_image(url[found.end() :]) is not None
