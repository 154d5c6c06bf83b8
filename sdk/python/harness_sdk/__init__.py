"""Write `harness` tools as typed Python functions.

Each call runs in a fresh instance, so whatever must last goes through `context`.
"""

from wit_world.exports.provider import Part

from . import context, files
from ._error import ToolError
from ._tool import tool

__all__ = ["Part", "ToolError", "context", "files", "tool"]
