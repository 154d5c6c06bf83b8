"""Imports a package's files from their mount, by way of bytecode that the host keeps."""

import importlib.util
import marshal
import os
import sys
from importlib import import_module
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import PurePosixPath
from types import CodeType, ModuleType

from .urllib3_pools import route_pools_through_host

ROOT = "/package"
DEPENDENCIES = "site-packages"

# Each file's marshalled code, by its path.
_bytecode: dict[str, bytes] = {}


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        if self.path not in _bytecode:
            _bytecode[self.path] = marshal.dumps(
                self.source_to_code(self.get_data(self.path), self.path)
            )
        code: CodeType = marshal.loads(_bytecode[self.path])
        return code

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if module.__name__ == "urllib3.connectionpool":
            route_pools_through_host(module)


def import_entry(entry: str, compiled: bytes) -> ModuleType:
    """`compiled` is what `compile_all` returned, or else empty."""
    _bytecode.update(marshal.loads(compiled) if compiled else {})
    path = PurePosixPath(ROOT, entry)
    sys.path[:] = [f"{ROOT}/{DEPENDENCIES}", *dict.fromkeys([str(path.parent), ROOT])]
    sys.path_hooks[:] = [FileFinder.path_hook((_Loader, SOURCE_SUFFIXES))]
    if path.stem.isidentifier() and path.stem not in sys.modules:
        spec = importlib.util.find_spec(path.stem)
        if spec and spec.origin == str(path):
            return import_module(path.stem)
    # A file such as calendar.py must not take the place of the module that it imports.
    loader = _Loader("__tool__", str(path))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def compile_all() -> bytes:
    """Returns the bytecode of the author's files, and of what they import from dependencies."""
    for folder, folders, names in os.walk(ROOT):
        if folder == ROOT and DEPENDENCIES in folders:
            folders.remove(DEPENDENCIES)
        for name in sorted(names):
            if name.endswith(".py"):
                _Loader(name, f"{folder}/{name}").get_code(name)
    return marshal.dumps(_bytecode)
