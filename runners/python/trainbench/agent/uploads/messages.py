"""A request and a reply, in terms that belong to no client library."""

from __future__ import annotations

import json
from typing import Any, Iterable, Mapping, NamedTuple
from urllib.parse import parse_qsl, urlsplit

# Whatever a stand-in pretends to create gets this ID, which is as long as a git commit's.
INVENTED_ID = "0" * 32 + "7e57ab1e"
# A reply depends on a body only if that is a short description, so the rest is not kept.
KEPT_BYTES = 1 << 20


class Request:
    def __init__(self, method: str, url: str, headers: Iterable[tuple[str, str]]) -> None:
        parts = urlsplit(url)
        self.method = method.upper()
        self.url = url
        self.host = parts.netloc.rpartition("@")[2]
        self.path = parts.path or "/"
        self.query = dict(parse_qsl(parts.query, keep_blank_values=True))
        self.headers = {name.lower(): value.strip() for name, value in headers}
        self.body = bytearray()

    def take(self, chunk: bytes) -> None:
        self.body += chunk[: KEPT_BYTES - len(self.body)]

    def fields(self) -> dict[str, Any]:
        """The body's JSON object, or an empty one if the body is anything else."""
        try:
            value = json.loads(self.body)
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}


class Reply(NamedTuple):
    status: int = 200
    headers: Mapping[str, str] = {}
    body: bytes = b""


def json_reply(value: object, status: int = 200) -> Reply:
    return Reply(status, {"Content-Type": "application/json"}, json.dumps(value).encode())
