"""The build hook that puts the native program into the wheel, as its script `harness`.

It bundles the program that HARNESS_BINARY names, and else compiles one with cargo. The wheel's tag
names the program's architecture. With HARNESS_MANYLINUX=1 it is a manylinux tag, provided that the
program passes scripts/check_portable.py.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The machine field of a 64-bit, little-endian executable, and its name in a wheel's tag.
ELF_MACHINES = {62: "x86_64", 183: "aarch64"}
MACH_O_MACHINES = {0x01000007: "x86_64", 0x0100000C: "arm64"}


# The number of type parameters differs between versions of hatchling.
class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name != "wheel":
            fail("There is no source distribution. Build a wheel, as with `pip wheel .`.")
        if sys.platform not in ("linux", "darwin"):
            fail("harness needs Linux or macOS. On Windows, install it inside WSL 2.")

        root = Path(self.root)
        program = named_program() or compile_program(root)
        system, machine = read_target(program)
        if (system, machine) == (sys.platform, platform.machine()):
            check_version(program, self.metadata.version)
        elif system == "darwin":
            fail(f"{program} is for macOS on {machine}. Build its wheel on such a machine.")

        prefix = linux_tag(root, program) if system == "linux" else macos_tag()
        build_data["tag"] = f"py3-none-{prefix}_{machine}"
        build_data["pure_python"] = False
        build_data["shared_scripts"][str(program)] = "harness"


def fail(message: str) -> NoReturn:
    """Ends the build with no traceback, so that the installer shows just the message."""
    sys.exit(f"error: {message}")


def named_program() -> Path | None:
    name = os.environ.get("HARNESS_BINARY")
    if not name:
        return None
    program = Path(name).expanduser().resolve()
    if not program.is_file():
        fail(
            f"HARNESS_BINARY names {program}, which is not a file. "
            "Set it to the absolute path of a `harness` program, or unset it to compile one."
        )
    if not os.access(program, os.X_OK):
        fail(f"HARNESS_BINARY names {program}, which is not executable. Run `chmod +x` on it.")
    return program


def compile_program(root: Path) -> Path:
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    # Cargo must find rustc too.
    path = os.pathsep.join([*os.get_exec_path(), str(cargo_home / "bin")])
    cargo = shutil.which("cargo", path=path)
    if cargo is None:
        fail(
            f"Building harness needs cargo, which is neither on PATH nor in {cargo_home / 'bin'}. "
            "Install Rust with rustup, or set HARNESS_BINARY to the path of a built `harness`."
        )

    command = [cargo, "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    built = subprocess.run(
        command, cwd=root, env={**os.environ, "PATH": path}, stdout=subprocess.PIPE, text=True
    )
    if built.returncode == 0:
        # Only cargo knows where the program is, since the user's settings can move it.
        for line in built.stdout.splitlines():
            message = json.loads(line) if line.startswith("{") else {}
            if message.get("executable") and message["target"]["name"] == "harness":
                return Path(message["executable"])
    fail(
        "`cargo build --release --locked` did not build harness. Fix the error above, "
        "or set HARNESS_BINARY to the path of a built `harness`."
    )


def read_target(program: Path) -> tuple[str, str]:
    """Returns the program's system, as `sys.platform` names it, and its architecture."""
    with program.open("rb") as file:
        header = file.read(20)
    if header.startswith(b"\x7fELF\x02\x01"):
        if machine := ELF_MACHINES.get(int.from_bytes(header[18:20], "little")):
            return "linux", machine
    elif header.startswith(b"\xcf\xfa\xed\xfe") and (
        machine := MACH_O_MACHINES.get(int.from_bytes(header[4:8], "little"))
    ):
        return "darwin", machine
    fail(
        f"{program} is not a native program for Linux or macOS on x86-64 or aarch64. "
        "Set HARNESS_BINARY to the `harness` program itself, and not to a script or an archive."
    )


def check_version(program: Path, version: str) -> None:
    fix = f"Set HARNESS_BINARY to a build of harness {version} for this machine, or unset it."
    try:
        ran = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        fail(f"{program} does not run: {error}. {fix}")
    if ran.returncode != 0:
        printed = ran.stderr.decode(errors="replace")
        fail(f"`{program} --version` exited with status {ran.returncode}.\n{printed}{fix}")
    found = ran.stdout.decode(errors="replace").strip().partition("\n")[0]
    if found != f"harness {version}":
        fail(f"The library is version {version}, but {program} says {found!r}. {fix}")


def linux_tag(root: Path, program: Path) -> str:
    if os.environ.get("HARNESS_MANYLINUX") != "1":
        return "linux"
    check = [sys.executable, str(root / "scripts/check_portable.py"), str(program)]
    if subprocess.run(check).returncode != 0:
        fail("That is no manylinux program. Use scripts/release, or unset HARNESS_MANYLINUX.")
    return "manylinux_2_28"


def macos_tag() -> str:
    """Names this machine's version of macOS, the oldest on which the program is known to start."""
    major, minor = platform.mac_ver()[0].split(".")[:2]
    return f"macosx_{major}_{minor if major == '10' else 0}"
