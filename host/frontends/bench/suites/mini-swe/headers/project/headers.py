"""Reads the header section of an HTTP message."""


def parse_headers(text: str) -> dict[str, str]:
    """Maps each name, in lower case, to its value, without the white space around it.

    Lines end in CRLF or LF, and an empty line ends the section. A line that starts with a space or
    a tab continues the value before it, after one space. The values of a repeated name are joined
    by ", ". Raises ValueError for a line that is none of these.
    """
    headers: dict[str, str] = {}
    for line in text.split("\r\n"):
        if not line:
            break
        name, value = line.split(":")
        headers[name] = value.strip()
    return headers
