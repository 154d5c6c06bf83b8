#!/usr/bin/env python3
"""usage: with_stable_mtimes.py RECORD COMMAND...

Runs a command while each unchanged source file has the time that it had at the last run, and any
other the current time. Cargo decides by file times what to rebuild, and a checkout's own times say
nothing about what another checkout left in a shared target folder.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path


def fingerprints() -> dict[str, str]:
    """Hashes each source file. Build scripts also watch folders, for which their names count."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(command, text=True).split("\0")
    files = [path for path in map(Path, listed) if path.is_file()]
    contents = {str(path): path.read_bytes() for path in files}
    for folder in {folder for path in files for folder in path.parents}:
        contents[str(folder)] = "/".join(sorted(os.listdir(folder))).encode()
    return {path: hashlib.sha256(content).hexdigest() for path, content in contents.items()}


def set_mtime(path: str, nanoseconds: int) -> None:
    os.utime(path, ns=(nanoseconds, nanoseconds))


def main(record: Path, command: list[str]) -> int:
    before = json.loads(record.read_text()) if record.exists() else {}
    now = time.time_ns()
    stable, own_times = {}, {}
    for path, fingerprint in fingerprints().items():
        old_fingerprint, old_time = before.get(path, (None, now))
        own_times[path] = os.stat(path).st_mtime_ns
        set_mtime(path, old_time if old_fingerprint == fingerprint else now)
        stable[path] = (fingerprint, os.stat(path).st_mtime_ns)
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(stable))
    try:
        return subprocess.call(command)
    finally:
        for path, (_, stable_time) in list(stable.items()):
            if os.path.exists(path) and os.stat(path).st_mtime_ns == stable_time:
                # Builds in other target folders go by the file's own time.
                set_mtime(path, own_times[path])
            elif not os.path.isdir(path):
                # It was edited meanwhile, so nobody knows which version cargo saw.
                del stable[path]
        record.write_text(json.dumps(stable))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
