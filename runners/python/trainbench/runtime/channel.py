"""Implements the worker's end of the protocol in docs/reference/formats.md."""

from __future__ import annotations

import contextlib
import json
import os
import platform
import sys
import threading
from typing import Any, Dict

from trainbench.runtime.config import PROTOCOL
from trainbench.runtime.loaded import LoadedFiles
from trainbench.runtime.sources import loaded_files, main_program

Message = Dict[str, Any]


def move_to_last_core() -> None:
    """Cores differ in speed from moment to moment, so every worker takes up a request on one.

    An OpenMP thread may be spinning there. The two would share the core until the kernel parts
    them, which takes ten milliseconds, so the other threads are moved off it.
    """
    own, last = threading.get_native_id(), {max(os.sched_getaffinity(0))}
    others = [int(name) for name in os.listdir("/proc/self/task") if int(name) != own]
    for thread in (own, *others):
        with contextlib.suppress(OSError):  # It has just ended, or may run nowhere else.
            allowed = os.sched_getaffinity(thread)
            os.sched_setaffinity(thread, last if thread == own else allowed - last)
            os.sched_setaffinity(thread, allowed)


def plain_handshake(environment: Message, suites: list[Message]) -> Message:
    return {
        "protocol": 1,
        "environment": {**environment, "python": platform.python_version()},
        "program": main_program(),
        "interpreter": sys.executable,
        "files": loaded_files(),
        "suites": suites,
    }


class Channel:
    def __init__(self, requests: int, replies: int, loaded: LoadedFiles | None = None) -> None:
        self._loaded = loaded or LoadedFiles()
        self._requests = os.fdopen(requests, "rb")
        self._replies = os.fdopen(replies, "wb")
        os.environ.pop(PROTOCOL, None)  # whatever a workload starts is not a worker

    def receive(self) -> Message:
        """Returns the next request. When there are no more, the process ends at once."""
        line = self._requests.readline()
        if not line:
            os._exit(0)
        move_to_last_core()
        request: Message = json.loads(line)
        return request

    def reply(self, **fields: Any) -> None:
        # `bench` may kill the worker after this reply, and buffered output would be lost.
        with contextlib.suppress(AttributeError, OSError, ValueError):
            sys.stdout.flush()
        if loaded := self._loaded.new_files():
            fields["loaded"] = loaded
        self.send(json.dumps({"status": "ok", **fields}))

    def send(self, line: str) -> None:
        self._replies.write(line.encode() + b"\n")
        self._replies.flush()
