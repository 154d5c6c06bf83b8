"""The module that componentize-py wraps: the `provider` export, for the tools in `tools.py`."""

from importlib import import_module
from importlib.util import find_spec

from harness_sdk._provider import Provider, offer_tools_of

# A package that is built for the plain `tool-package` world has no HTTP.
if find_spec("wit_world.imports.outgoing_handler"):
    import_module("harness_sdk._connection").route_http_through_host()
offer_tools_of(import_module("tools"))

__all__ = ["Provider"]
