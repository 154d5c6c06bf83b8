"""What the rules of every provider need to know about schemas and images."""

import base64
import io
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator
from PIL import Image
from sdk_types import Path

METASCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)


def schema_error(schema: Any) -> str | None:
    """Says why this is not JSON Schema 2020-12."""
    return next((error.message for error in METASCHEMA.iter_errors(schema)), None)


def subschemas(schema: Any, path: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword in ("properties", "$defs"):
        for name, inner in schema.get(keyword, {}).items():
            yield from subschemas(inner, (*path, keyword, name))
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for index, inner in enumerate(schema.get(keyword, [])):
            yield from subschemas(inner, (*path, keyword, index))
    for keyword in ("items", "additionalProperties"):
        yield from subschemas(schema.get(keyword), (*path, keyword))


def decode_image(data: str) -> Image.Image | None:
    """Decodes all of an image in base64. Returns `None` if it is damaged."""
    try:
        file = io.BytesIO(base64.b64decode(data, validate=True))
        image = Image.open(file, formats=["PNG", "JPEG", "GIF", "WEBP"])
        image.load()
    except (OSError, ValueError, SyntaxError):
        return None
    return image
