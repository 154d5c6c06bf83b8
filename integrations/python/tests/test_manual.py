"""Each example in the library's page runs as it stands, against a scripted model."""

import json
import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest
from processes import PATIENCE_SECONDS
from scripted import call, text_of

PAGE = Path(__file__).parents[3] / "docs/python-library.md"
EXAMPLES = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
ANSWER = "Scripted-answer"
CALLS = {
    "stock": call("stock", product="tea"),
    "word_count": call("word_count", text="a b"),
    "Write": call("Write", path="report.md", content="All is well.", overwrite=True),
    "write_file": call("write_file", path="fixed.txt", content="fixed"),
}


def reply(request):
    """Calls one of the offered tools once, and then answers."""
    offered = [it["function"]["name"] for it in request.get("tools", [])]
    said = " ".join(text_of(message) for message in request["messages"])
    if '"verdict"' in said:
        return json.dumps({"verdict": "approve", "problems": []})
    if "tool" in [message["role"] for message in request["messages"]]:
        return ANSWER
    return next((calling for name, calling in CALLS.items() if name in offered), ANSWER)


def test_the_page_has_its_examples():
    assert len(EXAMPLES) >= 10


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(example, model, project, picture, monkeypatch):
    model.always(reply)
    (project / "shop").mkdir()
    (project / "shop/cart.py").write_text("def total(items):\n    return 0\n")
    picture.rename(project / "chart.png")
    (project / "example.py").write_text(example)
    monkeypatch.setenv("TERM", "xterm")

    # Each runs in a terminal, since one opens the chat.
    terminal, its_end = pty.openpty()
    python = subprocess.Popen(
        [
            "setsid",
            "--ctty",
            "sh",
            "-c",
            'stty rows 30 cols 100; exec "$0" example.py',
            sys.executable,
        ],
        stdin=its_end,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    if ".chat(" in example:
        screen = b""
        while ANSWER.encode() not in screen:
            assert select.select([terminal], [], [], PATIENCE_SECONDS)[0], screen
            screen += os.read(terminal, 1 << 16)
        os.write(terminal, b"/exit\r")
    printed, errors = python.communicate(timeout=PATIENCE_SECONDS)
    os.close(terminal)
    os.close(its_end)
    assert python.returncode == 0, errors
    assert printed or ".chat(" in example
