"""Finds the processes that a test has started, and waits for them."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

# Only a test that has failed waits this long.
PATIENCE_SECONDS = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return found


def processes_in(folder, word=""):
    """The ids of the other processes that work in a folder, and have a word in their command."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (process / "cmdline").read_text(errors="replace").replace("\0", " ")
            if (process / "cwd").readlink().is_relative_to(folder) and word in command:
                found.append(int(process.name))
    return [pid for pid in found if pid != os.getpid()]


def start_python(source, **options):
    """Starts a program that has imported the library, in a process group of its own."""
    command = [sys.executable, "-c", f"import harness\n{source}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes, **options)
