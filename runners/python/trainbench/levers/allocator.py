"""Keeps glibc from giving freed memory back, only to fault it in again in the next step."""

from __future__ import annotations

import os

from trainbench.tune.lever import ALL_PHASES, ScriptObjects, Suggestion

SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def suggest(script: ScriptObjects) -> Suggestion | str:
    tuned = any(name in os.environ for name in SETTINGS)
    replaced = "malloc" in os.environ.get("LD_PRELOAD", "") + os.environ.get("GLIBC_TUNABLES", "")
    if tuned or replaced:
        return "the allocator has its settings already"
    words = " ".join(f"{name}={value}" for name, value in SETTINGS.items())
    return Suggestion(
        edit=f"Put this before the command: {words}",
        location="",
        phases=ALL_PHASES if script.device.type == "cpu" else ("data",),
        variables=SETTINGS,
    )


def apply(_: ScriptObjects) -> None:
    """glibc reads its settings as the process starts, so `bench` sets them."""
