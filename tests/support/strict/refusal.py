"""A refusal, in the envelope of each provider."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Refusal(Exception):
    message: str
    # Only OpenAI has these two.
    param: str | None = None
    code: str | None = None
    status: int = 400

    def body(self, dialect: str) -> Any:
        kind = "request_too_large" if self.status == 413 else "invalid_request_error"
        error = {"type": kind, "message": self.message}
        if dialect == "messages":
            return {"type": "error", "error": error}
        return {"error": {**error, "param": self.param, "code": self.code}}
