"""Reads the header section of an HTTP message."""


def parse_headers(text: str) -> dict[str, str]:
    """Maps each name, in lower case, to its value, without the white space around it.

    Lines end in CRLF or LF, and an empty line ends the section. A line that starts with a space or
    a tab continues the value before it, after one space. The values of a repeated name are joined
    by ", ". Raises ValueError for a line that is none of these.
    """
    headers: dict[str, str] = {}
    name = ""
    for line in text.replace("\r\n", "\n").split("\n"):
        if not line:
            break
        if line[0] in " \t":
            if not name:
                raise ValueError(f"nothing comes before {line!r}")
            headers[name] = f"{headers[name]} {line.strip()}".strip()
            continue
        name, colon, value = line.partition(":")
        if not name or not colon:
            raise ValueError(f"{line!r} is no header")
        name, value = name.lower(), value.strip()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
