"""Plays the server for one request, at the other end of a pair of sockets.

A pair needs no port, passes through no proxy, and leaves no server for a fork to inherit.
"""

from __future__ import annotations

import contextlib
import socket
import threading
from http import HTTPStatus
from typing import BinaryIO

from trainbench.agent.uploads.messages import Request
from trainbench.agent.uploads.replies import reply_to

BLOCK_BYTES = 1 << 18


def skip_headers(stream: BinaryIO) -> None:
    while stream.readline().strip():
        pass


def swallow(stream: BinaryIO, size: int, request: Request) -> None:
    while size > 0 and (block := stream.read(min(size, BLOCK_BYTES))):
        request.take(block)
        size -= len(block)


def swallow_body(stream: BinaryIO, request: Request) -> None:
    if "chunked" not in request.headers.get("transfer-encoding", "").lower():
        swallow(stream, int(request.headers.get("content-length", 0)), request)
        return
    while size := int(stream.readline().partition(b";")[0], 16):
        swallow(stream, size, request)
        stream.readline()
    skip_headers(stream)


def serve(end: socket.socket, request: Request) -> None:
    # A client may give up half-way, which is not worth a traceback in the script's output.
    with contextlib.suppress(OSError, ValueError), end, end.makefile("rb") as stream:
        skip_headers(stream)
        if request.headers.get("expect", "").lower() == "100-continue":
            end.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        swallow_body(stream, request)
        status, headers, body = reply_to(request)
        # The client must not keep this connection, because its next request may be a download.
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", "Connection: close"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        end.sendall("\r\n".join([*lines, "", ""]).encode() + body)


def connect(request: Request) -> socket.socket:
    """Returns a socket on which to send this request and read its reply."""
    clients, servers = socket.socketpair()
    servers.settimeout(None)
    threading.Thread(target=serve, args=(servers, request), daemon=True).start()
    return clients
