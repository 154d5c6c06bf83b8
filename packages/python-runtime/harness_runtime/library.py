"""Keeps the standard library and the time zones in memory, since their files exist only during the
build."""

import io
import marshal
import mimetypes
import sys
import zlib
import zoneinfo
from collections.abc import Iterator, Sequence
from importlib import import_module, resources
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_FOLDER = "/python"
# The image's modules name their files in these folders, as a traceback finds.
BUILD_FOLDERS = list(sys.path)

# These are imported during the build, so that a call pays nothing for them.
_PRELOADED = """
    __future__ _strptime ast base64 calendar collections.abc contextlib copy csv dataclasses
    datetime decimal difflib encodings.ascii encodings.latin_1 encodings.utf_8_sig enum fnmatch
    fractions functools glob gzip hashlib heapq hmac html.parser itertools logging math operator
    pprint re secrets shlex shutil sqlite3 statistics string struct subprocess textwrap tomllib
    unicodedata uuid xml.etree.ElementTree zipfile
"""
# These are for windows, or for installing Python's own packages.
_LEFT_OUT = {"ensurepip", "idlelib", "pydoc_data", "site-packages", "tkinter", "turtledemo", "venv"}


class _Library:
    """A finder and a loader of the modules that are not preloaded."""

    def __init__(self) -> None:
        self._modules = {
            name: (str(path), zlib.compress(_bytecode_of(path), 9))
            for name, path in _module_files()
            if name not in sys.modules
        }

    def find_spec(
        self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        path = self._modules[name][0]
        spec = ModuleSpec(name, self, origin=path, is_package=path.endswith("/__init__.py"))  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, _spec: ModuleSpec) -> None:
        """The usual kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        exec(marshal.loads(zlib.decompress(self._modules[module.__spec__.name][1])), vars(module))


def embed_library() -> None:
    for name in _PRELOADED.split():
        import_module(name)
    _embed_time_zones()
    # Otherwise its first use would look for the system's tables among the project's files.
    mimetypes.init([])
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Library())
    sys.path.clear()
    sys.path_importer_cache.clear()


def _module_files() -> Iterator[tuple[str, Path]]:
    for path in sorted(Path(_FOLDER).rglob("*.py")):
        parts = path.relative_to(_FOLDER).with_suffix("").parts
        if parts[0] not in _LEFT_OUT and not parts[0].startswith("config-"):
            yield ".".join(parts).removesuffix(".__init__"), path


def _bytecode_of(path: Path) -> bytes:
    return marshal.dumps(compile(path.read_bytes(), path, "exec", dont_inherit=True))


def _embed_time_zones() -> None:
    package = resources.files("tzdata")
    zones = {
        key: package.joinpath("zoneinfo", key).read_bytes()
        for key in package.joinpath("zones").read_text().split()
    }
    del sys.modules["tzdata"]

    def open_zone(key: str) -> io.BytesIO:
        if key not in zones:
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
        return io.BytesIO(zones[key])

    zoneinfo.reset_tzpath([])
    vars(import_module("zoneinfo._common"))["load_tzdata"] = open_zone
    vars(zoneinfo)["available_timezones"] = lambda: set(zones)
