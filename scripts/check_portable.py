#!/usr/bin/env python3
"""usage: check_portable.py PROGRAM

Checks that a Linux program is fit for release: it needs no library but glibc 2.28, as the
manylinux_2_28 tag promises, and it is position-independent with full RELRO.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator

OLDEST_GLIBC = (2, 28)
GLIBC_LIBRARY = re.compile(r"lib(c|dl|m|pthread|rt|util)\.so\.\d|ld-linux-[\w-]+\.so\.\d")


def read_headers(program: str) -> str:
    command = ["readelf", "--wide", "--dynamic", "--segments", "--version-info", program]
    try:
        return subprocess.check_output(command, env={**os.environ, "LC_ALL": "C"}, text=True)
    except FileNotFoundError:
        sys.exit("This check needs readelf. Install binutils.")
    except subprocess.CalledProcessError:
        sys.exit(f"{program} cannot be read as a Linux program.")


def problems(headers: str) -> Iterator[str]:
    for version in sorted(set(re.findall(r"Name: GLIBC_(\S+)", headers))):
        # A version that is no number, such as ABI_DT_RELR, names a newer feature.
        parts = version.split(".")
        if not all(map(str.isdigit, parts)) or tuple(map(int, parts)) > OLDEST_GLIBC:
            yield f"needs GLIBC_{version}, which glibc 2.28 lacks."
    # A linker may pack relocations without asking for a version, and an old glibc then crashes.
    if "(RELR)" in headers:
        yield "has packed relocations, which need glibc 2.36."
    for library in re.findall(r"\(NEEDED\).*\[(.+)\]", headers):
        if not GLIBC_LIBRARY.fullmatch(library):
            yield f"needs {library}, which is not part of glibc."
    for mark in ("PIE", "GNU_RELRO", "BIND_NOW"):
        if not re.search(rf"\b{mark}\b", headers):
            yield f"was linked without {mark}."


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program = sys.argv[1]
    sys.exit("\n".join(f"{program} {it}" for it in problems(read_headers(program))) or None)
