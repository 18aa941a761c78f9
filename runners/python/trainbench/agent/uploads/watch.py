"""Patches each HTTP client once the script imports it, so that others pay nothing for it."""

from __future__ import annotations

import sys
from typing import Any

from trainbench.runtime.imports import after_import

PATCHES = {
    "http.client": "patch_http_client",
    "httpx": "patch_httpx",
    "httpx2": "patch_httpx",
    "aiohttp.connector": "patch_aiohttp",
    "huggingface_hub.hf_api": "patch_hub",
    "huggingface_hub.repocard": "patch_model_cards",
    "hf_xet": "patch_xet",
}


def withhold(log: str) -> None:
    """Appends a line to the file `log` for each request that is withheld."""

    def patch(name: str, module: Any) -> None:
        from trainbench.agent.uploads import clients

        getattr(clients, PATCHES[name])(module, log)

    def watch(name: str) -> None:
        if name in sys.modules:
            patch(name, sys.modules[name])
        else:
            after_import(name, lambda module, _: patch(name, module))

    for name in PATCHES:
        watch(name)
