"""Keeps one comment of a pull request up to date, through GitHub's REST API."""

from __future__ import annotations

import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

LONGEST_COMMENT = 65_536
LONGEST_WAIT = 120
ATTEMPTS = 3


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status


def seconds_to_wait(error: urllib.error.HTTPError, message: str) -> float | None:
    """A rate limit comes as 403 or 429. Any other 403 is a lack of permission."""
    if error.code not in (403, 429):
        return None
    if "retry-after" in error.headers:
        return float(error.headers["retry-after"])
    if error.headers.get("x-ratelimit-remaining") == "0":
        return max(0, float(error.headers["x-ratelimit-reset"]) - time.time()) + 1
    return 60 if error.code == 429 or "rate limit" in message else None


class PullRequest:
    def __init__(self, api: str, repository: str, number: int, token: str) -> None:
        self._api = api.rstrip("/")
        self._issues = f"{self._api}/repos/{repository}/issues"
        self._number = number
        self._token = token

    def keep_comment(self, marker: str, text: str) -> None:
        """The marker opens the comment. A reply that quotes it does not begin with it."""
        body = {"body": f"{marker}\n{text}"}
        ours = (c for c in self._comments() if (c["body"] or "").startswith(marker))
        if earlier := next((c for c in ours if self._is_ours(c["user"])), None):
            self._ask("PATCH", f"{self._issues}/comments/{earlier['id']}", body)
        else:
            self._ask("POST", f"{self._issues}/{self._number}/comments", body)

    def _is_ours(self, author: dict[str, str] | None) -> bool:
        """A workflow's token posts as a bot, and may not ask who it is. A person's token may."""
        if not author or author["type"] == "Bot":
            return bool(author)
        try:
            return bool(self._ask("GET", f"{self._api}/user")[0]["login"] == author["login"])
        except Refused:
            return False

    def _comments(self) -> Iterator[Any]:
        url = f"{self._issues}/{self._number}/comments?per_page=100"
        while url.startswith(f"{self._api}/"):  # the token goes nowhere else
            page, links = self._ask("GET", url)
            yield from page
            following = re.search(r'<([^>]+)>;\s*rel="next"', links)
            url = following[1] if following else ""

    def _ask(self, method: str, url: str, body: object = None) -> tuple[Any, str]:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(url, data, headers, method=method)
        attempts_left = ATTEMPTS
        while True:
            attempts_left -= 1
            try:
                with urllib.request.urlopen(request, timeout=30) as response:
                    return json.load(response), response.headers.get("link", "")
            except urllib.error.HTTPError as error:
                message = error.read().decode(errors="replace")
                wait = seconds_to_wait(error, message)
                if wait is None or wait > LONGEST_WAIT or not attempts_left:
                    raise Refused(429 if wait is not None else error.code, message[:200]) from None
                time.sleep(wait)
