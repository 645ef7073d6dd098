"""A simulated server's reply, apart from any transport."""

import json
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any


@dataclass
class Reply:
    status: int
    body: bytes | AsyncGenerator[bytes, None] = b""
    content_type: str = "application/json"


def json_reply(value: Any, status: int = 200) -> Reply:
    return Reply(status, json.dumps(value).encode())
