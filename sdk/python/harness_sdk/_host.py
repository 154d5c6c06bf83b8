"""The host's interfaces or, outside the sandbox, what stands in for them."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING or find_spec("componentize_py_types"):
    from componentize_py_types import Err
    from wit_world.exports.provider import Part
    from wit_world.imports import context, files
else:
    from ._outside import Err, Part, context, files

__all__ = ["Err", "Part", "context", "files"]
