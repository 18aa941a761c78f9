"""Tells `bench` what was withheld, without the query, where a signed address has its secret."""

from __future__ import annotations

import contextlib
import os

_written: set[tuple[int, str]] = set()


def note(log: str, method: str, place: str) -> None:
    line = f"{method} {place}\n"
    if (os.getpid(), line) not in _written:
        _written.add((os.getpid(), line))
        with contextlib.suppress(OSError), open(log, "ab") as file:
            file.write(line.encode(errors="replace"))


def has_noted(path: str) -> bool:
    return any(line.endswith(f"{path}\n") for _, line in _written.copy())
