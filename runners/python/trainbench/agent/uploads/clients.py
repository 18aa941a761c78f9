"""Diverts each client's uploads at its lowest layer, which retries and redirects pass too."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from types import SimpleNamespace
from typing import Any

from trainbench.agent.uploads import fake_server, rules
from trainbench.agent.uploads.messages import INVENTED_ID, Request
from trainbench.agent.uploads.replies import reply_to

_written: set[tuple[int, str]] = set()


def note(log: str, request: Request) -> None:
    """Tells `bench` what was withheld. The query is left out, since it may hold a secret."""
    line = f"{request.method} {request.host}{request.path}\n"
    if (os.getpid(), line) not in _written:
        _written.add((os.getpid(), line))
        with contextlib.suppress(OSError), open(log, "ab") as file:
            file.write(line.encode(errors="replace"))


def withholds(request: Request, log: str) -> bool:
    withheld = rules.is_withheld(request)
    if withheld and request.method != "GET":
        note(log, request)
    return withheld


def buffered_request(connection: Any) -> Request:
    first, *lines = (line.decode("latin-1") for line in connection._buffer)
    method, target = first.split(" ")[:2]
    headers = {name.lower(): value for name, _, value in (line.partition(":") for line in lines)}
    if not re.match(r"https?://", target):  # Only a request to a proxy has the whole address.
        scheme = "https" if connection.default_port == 443 else "http"
        target = f"{scheme}://{headers.get('host', connection.host).strip()}{target}"
    return Request(method, target, headers.items())


def patch_http_client(client: Any, log: str) -> None:
    """Covers urllib, urllib3, requests and botocore, which send nothing before `endheaders`."""
    end_headers = client.HTTPConnection.endheaders

    def endheaders(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._buffer and withholds(request := buffered_request(self), log):
            if self.sock is not None:
                self.sock.close()
            self.sock = fake_server.connect(request)
        return end_headers(self, *args, **kwargs)

    client.HTTPConnection.endheaders = endheaders


def patch_httpx(httpx: Any, log: str) -> None:
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    def response_to(ours: Request) -> Any:
        status, headers, body = reply_to(ours)
        return httpx.Response(status, headers=headers, stream=httpx.ByteStream(body))

    def handle_request(self: Any, request: Any) -> Any:
        ours = Request(request.method, str(request.url), request.headers.items())
        if not withholds(ours, log):
            return send(self, request)
        for chunk in request.stream:
            ours.take(chunk)
        return response_to(ours)

    async def handle_async_request(self: Any, request: Any) -> Any:
        ours = Request(request.method, str(request.url), request.headers.items())
        if not withholds(ours, log):
            return await send_async(self, request)
        async for chunk in request.stream:
            ours.take(chunk)
        return response_to(ours)

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request


def patch_aiohttp(connector: Any, log: str) -> None:
    connect_to_server = connector.BaseConnector.connect

    async def connect(self: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        request = Request(req.method, str(req.url), req.headers.items())
        if not withholds(request, log):
            return await connect_to_server(self, req, *args, **kwargs)
        end = fake_server.connect(request)
        _, protocol = await self._loop.create_connection(self._factory, sock=end)
        return connector.Connection(self, req.connection_key, protocol, self._loop)

    connector.BaseConnector.connect = connect


def patch_hub(api: Any, log: str) -> None:
    """With xet, `upload_folder` may ask the hub about a repository that was never created.

    Downloads look this name up in another module, so they still use xet.
    """
    api.is_xet_available = lambda: False


def patch_model_cards(cards: Any, log: str) -> None:
    """`push_to_hub` reads the card of the repository it created, and allows only for no card."""
    download: Any = getattr(cards, "hf_hub_download", None)

    def hf_hub_download(*args: Any, **kwargs: Any) -> Any:
        errors = sys.modules["huggingface_hub.utils"]
        try:
            return download(*args, **kwargs)
        except errors.RepositoryNotFoundError as error:
            if any(line.endswith("/api/repos/create\n") for _, line in _written.copy()):
                raise errors.EntryNotFoundError(str(error)) from error
            raise

    cards.hf_hub_download = hf_hub_download


class IdleCommit:
    """Replaces the uploader of hf_xet, which is native code that no Python client sees."""

    def __enter__(self) -> IdleCommit:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def start_upload_file(self, *_: object, **__: object) -> SimpleNamespace:
        digest = INVENTED_ID.zfill(64)
        stored = SimpleNamespace(xet_info=SimpleNamespace(hash=digest, sha256=digest, file_size=0))
        return SimpleNamespace(result=lambda: stored)

    start_upload_bytes = start_upload_file
    wait_to_finish = abort = __exit__


def patch_xet(xet: Any, log: str) -> None:
    """A session fetches its own write token. Older versions get theirs through Python."""

    def new_upload_commit(*_: object, token_refresh_url: str = "", **__: object) -> IdleCommit:
        note(log, Request("POST", token_refresh_url or "//xet", []))
        return IdleCommit()

    if hasattr(xet, "XetSession"):
        xet.XetSession.new_upload_commit = new_upload_commit
