"""The module that componentize-py wraps: the `provider` export, for the tools in `tools.py`."""

from importlib import import_module

from harness_sdk._connection import route_http_through_host
from harness_sdk._provider import Provider, offer_tools_of

route_http_through_host()
offer_tools_of(import_module("tools"))

__all__ = ["Provider"]
