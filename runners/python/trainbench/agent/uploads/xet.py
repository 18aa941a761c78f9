"""Replaces the uploader of hf_xet, which is native code that no Python client sees."""

from __future__ import annotations

from types import SimpleNamespace

from trainbench.agent.uploads.messages import INVENTED_ID


class IdleCommit:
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
