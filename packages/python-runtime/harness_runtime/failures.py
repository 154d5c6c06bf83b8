"""Says where a package failed, and what to do about the sandbox's own restrictions."""

import inspect
import sys
import traceback

from harness_sdk._error import message_of, package_frames, path_in_package
from harness_sdk._objects import InvalidToolError
from wit_world.exports.loader import Failure

from .package import DEPENDENCIES, ROOT


def failure_of(error: BaseException, entry: str) -> Failure:
    """The place is the last one in the author's own files, and not in a dependency's."""
    places = [(frame.filename, frame.lineno) for frame in package_frames(error)]
    message = message_of(error)
    if isinstance(error, SyntaxError) and (path := path_in_package(error.filename or "")):
        places.append((path, error.lineno or None))
        message = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, InvalidToolError):
        places += _place_of(error.definition)
        message = str(error)
    elif advice := advice_on(error):
        message += f"\n{advice}"
    own = [place for place in places if not place[0].startswith(f"{DEPENDENCIES}/")]
    file, line = own[-1] if own else (entry, None)
    if own and own[-1] != places[-1]:
        message += "\nIt was raised in {}, line {}.".format(*places[-1])
    return Failure(file, line, message)


def _place_of(definition: object) -> list[tuple[str, int | None]]:
    if isinstance(definition, type):
        filename = getattr(sys.modules.get(definition.__module__), "__file__", "")
        line = getattr(definition, "__firstlineno__", None)
    elif inspect.isroutine(definition) and (code := getattr(definition, "__code__", None)):
        filename, line = code.co_filename, code.co_firstlineno
    else:
        return []
    path = path_in_package(filename)
    return [(path, line)] if path else []


def advice_on(error: BaseException) -> str | None:
    frames = traceback.walk_tb(error.__traceback__)
    modules = {frame.f_globals.get("__name__") for frame, _ in frames}
    if isinstance(error, ModuleNotFoundError):
        return _advice_on_missing(error.name or "")
    if isinstance(error, FileNotFoundError) and str(error.filename).startswith(f"{ROOT}/"):
        return "A package has only its .py files, and those that `include` names under [python]."
    if isinstance(error, OSError) and modules & {"socket", "asyncio.selector_events"}:
        return "The sandbox has no sockets, and so no asyncio. Use urllib.request for the web."
    return None


def _advice_on_missing(module: str) -> str:
    top = module.partition(".")[0]
    if top == "_ssl":
        return "The host speaks TLS itself. Use harness_sdk.http, urllib.request or requests."
    if top in sys.stdlib_module_names:
        return "That part of the standard library needs native code that the sandbox lacks."
    if top == "microharness":
        return "Remove this import: a tool's class needs no base."
    if top == "harness":
        return "A sandboxed tool imports from harness_sdk."
    return (
        "If it is pure Python, name it under `dependencies`, and run `harness build`. One with "
        "native code cannot be used. A file of your own must be in a package's folder."
    )
