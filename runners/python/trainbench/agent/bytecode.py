"""Keeps compiled modules from one launch to the next.

A launch's writes are thrown away, and some installers compile nothing. Each launch would then
compile PyTorch again, for several seconds.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from trainbench.runtime.sources import is_user_file


def keep_in_cache(folder: str) -> None:
    if sys.pycache_prefix:
        return
    machinery: Any = sys.modules["_frozen_importlib_external"]
    beside_source = machinery.cache_from_source

    def is_fresh(compiled: str, source: str) -> bool:
        modified = os.path.getmtime
        return os.path.exists(compiled) and modified(compiled) + 2 >= modified(source)

    def cache_from_source(path: str, *args: Any, **kwargs: Any) -> str:
        usual: str = beside_source(path, *args, **kwargs)
        if not os.path.exists(path) or is_fresh(usual, path) or is_user_file(path):
            return usual
        return folder + os.path.abspath(usual)

    machinery.cache_from_source = cache_from_source
