"""Write `harness` tools as typed Python functions.

Each call runs in a fresh instance, so whatever must last goes through `context`. The SDK can also
be imported by any Python from 3.11 on, as under pytest, where a tool is an ordinary function.
"""

from . import context, files, http
from ._error import ToolError
from ._host import Part
from ._tool import tool

__all__ = ["Part", "ToolError", "context", "files", "http", "tool"]
