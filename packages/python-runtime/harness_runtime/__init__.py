"""The interpreter's exports. This module's top level runs once, while the component is built."""

import os
import random
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness_sdk import Part, _provider
from harness_sdk._connection import route_http_through_host
from harness_sdk._host import Err, context
from harness_sdk._objects import InvalidToolError
from wit_world import exports

from . import database, drafts, files, package
from .failures import advice_on, failure_of
from .image import prepare_image
from .library import embed_library
from .paths import PROJECT

embed_library()
route_http_through_host()
vars(sqlite3)["connect"] = database.connect
package.install()
files.install()
files.leave_to_wasi(package.ROOT)
prepare_image()


class Loader(exports.Loader):
    def compile(self, entry: str) -> bytes:
        with _reporting_failure(entry):
            package.list_modules()
            _start(entry)
            return package.compile_all()

    def load(self, entry: str, compiled: bytes) -> None:
        with _reporting_failure(entry):
            package.restore(compiled)
            _start(entry)


class Provider(_provider.Provider):
    def run(self, name: str, arguments: str) -> list[Part]:
        try:
            return super().run(name, arguments)
        except Exception as error:
            if advice := advice_on(error):
                error.add_note(advice)
            raise
        finally:
            # As in any Python, a file that was never closed has what was written to it.
            drafts.save_all()


def _start(entry: str) -> None:
    # Every instance starts from the same image, and so would draw the same numbers.
    random.seed()
    sys.argv = [entry]
    granted = context.granted()
    if "mount:read" in granted:
        files.uninstall()
        os.chdir(PROJECT)
    elif "data" in granted:
        files.leave_to_wasi("/data")
    if not _provider.offer_tools_of(package.import_entry(entry)):
        raise InvalidToolError("it defines no tool: put harness_sdk's @tool on a function", None)


@contextmanager
def _reporting_failure(entry: str) -> Iterator[None]:
    try:
        yield
    # Even SystemExit would trap the instance, and tell the author nothing.
    except BaseException as error:
        raise Err(failure_of(error, entry)) from None
