"""Prints the headings and paragraphs in the main content of a manual's pages, as JSON.

usage: manual_text.py MARKS PAGE...

MARKS lists the attributes that mark the main content in that manual, as in `id=header,id=content`.
With `!` before it, it lists those of all that is not main content. This shares no code and no
parser with the `page` crate, so it can be the judge of it.
"""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path

WANTED = {"p", "h1", "h2", "h3", "h4", "h5", "h6"}
# Each of these ends a paragraph whose end tag was left out.
BLOCKS = WANTED | {
    "blockquote",
    "dd",
    "div",
    "dl",
    "dt",
    "li",
    "ol",
    "pre",
    "table",
    "td",
    "tr",
    "ul",
}
NOT_TEXT = {"noscript", "script", "style", "svg"}


class Reader(HTMLParser):
    def __init__(self, marks: str) -> None:
        super().__init__()
        self.is_inverted = marks.startswith("!")
        self.marks = set(marks.lstrip("!").split(","))
        self.texts: list[str] = []
        self.is_reading = False
        self.unread = 0
        # For each open <div>, whether it has one of the marks.
        self.divs: list[bool] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.unread += tag in NOT_TEXT
        if tag == "div":
            self.divs.append(any(f"{name}={value}" in self.marks for name, value in attrs))
        if tag in BLOCKS:
            self.is_reading = tag in WANTED and any(self.divs) != self.is_inverted
            if self.is_reading:
                self.texts.append("")

    def handle_endtag(self, tag: str) -> None:
        self.unread -= tag in NOT_TEXT and self.unread > 0
        if tag == "div" and self.divs:
            self.divs.pop()
        if tag in BLOCKS:
            self.is_reading = False

    def handle_data(self, data: str) -> None:
        if self.is_reading and not self.unread:
            self.texts[-1] += data


def texts_of(page: str) -> list[str]:
    reader = Reader(sys.argv[1])
    reader.feed(Path(page).read_text(encoding="utf-8", errors="replace"))
    return [text for text in reader.texts if text.strip()]


json.dump([texts_of(page) for page in sys.argv[2:]], sys.stdout)
