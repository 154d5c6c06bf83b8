#!/usr/bin/env python3
"""Checks the rules of docs/architecture.md that the compiler does not.

Dependencies point down, no crate is too large, no import cycle spans two folders, and only a
crate's platform module asks which operating system it is built for.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAX_CRATE_LINES = 6000
# A crate may depend on its own layer and on those before it.
LAYERS = ["core", "agent", "frontends"]
# What each of these crates must not depend on, even through others, with no cargo feature on.
FORBIDDEN = {
    "harness-fs": ("harness-",),
    "harness-snapshots": ("wasmtime", "harness-loop", "harness-models"),
    "harness-mcp-client": ("wasmtime", "harness-loop", "harness-models"),
    "harness-config": ("wasmtime",),
    "harness-cli": ("harness-loop", "harness-models", "aws-", "keyring", "oci-"),
    "harness": ("aws-", "keyring", "oci-"),
}

USE = re.compile(r"(?m)^\s*(pub\S* )?use ([\w\s:,{}*]+);")
SYSTEM_TEST = re.compile(r"\btarget_(os|vendor)\b")
# The module `platform` at the root of a crate, with its submodules.
PLATFORM_MODULE = re.compile(r"(/src|^tests/(e2e|bench))/platform(\.rs$|/)")

Module = tuple[str, ...]


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def layer_of(folder: Path) -> int:
    """The command and the library, which are in no layer's folder, stand above all."""
    return LAYERS.index(folder.parent.name) if folder.parent.name in LAYERS else len(LAYERS)


def expand(tree: str) -> list[str]:
    """Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`."""
    innermost = re.compile(r"([\w:]*)\{([^{}]*)\}")
    tree = re.sub(r"\s", "", re.sub(r"\s+as\s+", "@", tree))
    while "{" in tree:
        tree = innermost.sub(lambda it: ",".join(it[1] + x for x in it[2].split(",") if x), tree)
    return tree.split(",")


class Crate:
    """The source files of one crate, and which of them import which."""

    def __init__(self, folder: Path) -> None:
        self.source = folder / "src"
        self.files = {self.module_of(path): path for path in self.source.rglob("*.rs")}
        self.code = {module: self.read(path) for module, path in self.files.items()}

    def module_of(self, path: Path) -> Module:
        parts = path.relative_to(self.source).with_suffix("").parts
        return parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts

    @staticmethod
    def read(path: Path) -> str:
        """Returns a file's code without its comments and its unit tests."""
        return re.sub(r"(?m)^\s*//.*", "", path.read_text().split("#[cfg(test)]")[0])

    def uses(self, module: Module, *, reexports: bool) -> Iterator[str]:
        for public, tree in USE.findall(self.code[module]):
            if bool(public) == reexports:
                yield from expand(tree)

    def resolve(self, module: Module, path: str) -> Module | None:
        """Finds the module that defines what `path` names in `module`, through re-exports."""
        names = path.split("@")[0].split("::")
        if names[0] not in ("crate", "self", "super") and (*module, names[0]) not in self.files:
            return None
        for name in names:
            if name in ("crate", "self", "super"):
                module = {"crate": (), "self": module, "super": module[:-1]}[name]
            elif (*module, name) in self.files:
                module = (*module, name)
            else:
                for use in [
                    *self.uses(module, reexports=True),
                    *self.uses(module, reexports=False),
                ]:
                    if re.split("::|@", use)[-1] == name:
                        return self.resolve(module, use)
                break
        return module

    def imports(self, module: Module) -> set[Module]:
        code = USE.sub("", self.code[module])
        paths = [*self.uses(module, reexports=False), *re.findall(r"\b\w+(?:::\w+)+", code)]
        return {found for path in paths if (found := self.resolve(module, path)) is not None}

    def cycles(self) -> set[frozenset[Module]]:
        """Returns each set of modules that all reach one another."""
        reach = {module: self.imports(module) for module in self.files}
        for via in reach:
            for reached in reach.values():
                if via in reached:
                    reached |= reach[via]
        return {frozenset(it for it in reach[one] if one in reach[it]) for one in reach}

    def problems(self) -> Iterator[str]:
        lines = sum(len(path.read_text().splitlines()) for path in self.files.values())
        if lines > MAX_CRATE_LINES:
            yield f"has {lines} lines, more than {MAX_CRATE_LINES}. Split it."
        for cycle in self.cycles():
            paths = sorted(self.files[module].relative_to(self.source) for module in cycle)
            # A folder's subfolders count as part of it.
            if len({path.parent.parts[:1] for path in paths}) > 1:
                yield f"has an import cycle across folders: {', '.join(map(str, paths))}"


def misplaced_system_tests() -> Iterator[str]:
    for path in sorted([*ROOT.glob("host/**/*.rs"), *ROOT.glob("tests/**/*.rs")]):
        name = path.relative_to(ROOT).as_posix()
        if not PLATFORM_MODULE.search(name) and (found := SYSTEM_TEST.search(path.read_text())):
            yield f"{name} uses {found[0]}. Move that code into its crate's `platform` module."


def problems() -> Iterator[str]:
    yield from misplaced_system_tests()
    packages = json.loads(cargo("metadata", "--no-deps", "--format-version", "1"))["packages"]
    for package in packages:
        name, folder = package["name"], Path(package["manifest_path"]).parent
        if ROOT / "host" not in folder.parents:
            continue
        for needed in package["dependencies"]:
            is_ours = needed["kind"] is None and "path" in needed
            if is_ours and layer_of(Path(needed["path"])) > layer_of(folder):
                yield f"{name} depends on {needed['name']}, which is in a higher layer."
        yield from (f"{name} {problem}" for problem in Crate(folder).problems())
    for name, forbidden in FORBIDDEN.items():
        options = ["--no-default-features", "--edges=normal", "--prefix=none"]
        tree = cargo("tree", f"--package={name}", *options)
        for needed in {line.split()[0] for line in tree.splitlines()[1:]}:
            if needed.startswith(forbidden):
                yield f"{name} must not depend on {needed}."


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
