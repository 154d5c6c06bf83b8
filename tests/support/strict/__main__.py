"""Judges requests as the providers would. Each line of stdin is a request, as `DIALECT BODY`, and
each line of stdout is the verdict: null, or the status and the body of the refusal."""

import json
import sys
from typing import Any

import anthropic_rules
import openai_rules
from refusal import Refusal

CHECKS = {
    "chat": openai_rules.check_chat,
    "messages": anthropic_rules.check_messages,
    "responses": openai_rules.check_responses,
}


def verdict(dialect: str, body: str) -> Any:
    try:
        CHECKS[dialect](json.loads(body))
    except Refusal as refusal:
        return {"status": refusal.status, "body": refusal.body(dialect)}
    return None


for line in sys.stdin.buffer:
    print(json.dumps(verdict(*line.decode().split(" ", 1))), flush=True)
