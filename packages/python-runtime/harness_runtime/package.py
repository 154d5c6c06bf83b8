"""Imports a package's files from their mount, by way of bytecode that the host keeps."""

import importlib.util
import marshal
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import (
    SOURCE_SUFFIXES,
    FileFinder,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
)
from types import CodeType, ModuleType

from .urllib3_pools import route_pools_through_host

ROOT = "/package"
DEPENDENCIES = "site-packages"

# Has the path of each module, with its marshalled code once that is compiled.
_bytecode: dict[str, bytes | None] = {}


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        compiled = _bytecode.get(self.path)
        if compiled is None:
            source = self.get_data(self.path)
            compiled = marshal.dumps(self.source_to_code(source, self.path))
            if self.path in _bytecode:
                _bytecode[self.path] = compiled
        code: CodeType = marshal.loads(compiled)
        return code

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if module.__name__ == "urllib3.connectionpool":
            route_pools_through_host(module)


class _Finder:
    """Finds the package's modules with no call of the host. All else is left to Python's finder."""

    def find_spec(
        self, name: str, folders: Sequence[str] | None, _target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for folder in folders or sys.path:
            if not f"{folder}/".startswith(f"{ROOT}/"):
                return None
            stem = f"{folder}/{name.rpartition('.')[2]}"
            for path in (f"{stem}/__init__.py", f"{stem}.py"):
                if path in _bytecode:
                    return _spec_of(name, path)
        return None


def install() -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
    sys.path_hooks[:] = [FileFinder.path_hook((_Loader, SOURCE_SUFFIXES))]


def list_modules() -> None:
    for folder, _, names in os.walk(ROOT):
        _bytecode.update(
            (f"{folder}/{name}", None) for name in sorted(names) if name.endswith(".py")
        )


def restore(compiled: bytes) -> None:
    """Takes what `compile_all` returned, in place of `list_modules`."""
    _bytecode.update(marshal.loads(compiled))


def import_entry(entry: str) -> ModuleType:
    path = f"{ROOT}/{entry}"
    folder, file = os.path.split(path)
    name = file[: -len(".py")]
    sys.path[:] = [f"{ROOT}/{DEPENDENCIES}", *dict.fromkeys([folder, ROOT])]
    if name.isidentifier() and name not in sys.modules:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin == path:
            return import_module(name)
    # A file such as calendar.py must not take the place of the module that it imports.
    spec = _spec_of("__tool__", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    _Loader(spec.name, path).exec_module(module)
    return module


def compile_all() -> bytes:
    """Returns the bytecode of the author's files, and of what they import from dependencies."""
    for path in _bytecode:
        if not path.startswith(f"{ROOT}/{DEPENDENCIES}/"):
            _Loader(path, path).get_code(path)
    return marshal.dumps(_bytecode)


def _spec_of(name: str, path: str) -> ModuleSpec:
    spec = ModuleSpec(name, _Loader(name, path), origin=path)
    spec.has_location = True
    if path.endswith("/__init__.py"):
        spec.submodule_search_locations = [os.path.dirname(path)]
    return spec
