"""Reads how `bench` has configured this process. model/protocol/agent_config.hpp describes the
variable and its fields, and docs/reference/formats.md describes the other two variables."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

PROTOCOL = "TRAINBENCH_PROTOCOL"
_AGENT = "TRAINBENCH_AGENT"
_END = "\x1e"


class Config(NamedTuple):
    """This is no dataclass, because importing `dataclasses` would slow every timed start-up."""

    seed: int
    channel_owner: int = 0  # This process holds the protocol's descriptors, if one is known yet.
    script: str = ""
    step: str = ""
    step_name: str | None = None
    timeout: float = float("inf")
    explain_steps: int | None = None
    explain_patience: float = 0
    unobserved: str = ""
    samples_lines: str = ""
    levers: str | None = None
    head_root: str | None = None
    base_root: str = ""
    bytecode_folder: str | None = None
    imports_log: str | None = None
    uploads_log: str | None = None
    coordinator: str | None = None
    supervisor: str | None = None
    node_agent: str = ""
    remote: str = ""


def _read() -> Config:
    entries = dict(entry.split("=", 1) for entry in os.environ.get(_AGENT, "").split(_END)[:-1])
    numbers = {
        "channel_owner": int,
        "timeout": float,
        "explain_steps": int,
        "explain_patience": float,
    }
    values: dict[str, Any] = {
        name: numbers.get(name, str)(text)
        for name, text in entries.items()
        if name in Config._fields and (text or name not in numbers)
    }
    return Config(seed=int(os.environ.get("TRAINBENCH_SEED") or 0), **values)


_config = _read()


def config() -> Config:
    return _config


def pass_on(**changes: Any) -> None:
    """Changes the configuration for this process and for those that it starts."""
    global _config
    _config = _config._replace(**changes)
    entries = "".join(f"{name}={value}{_END}" for name, value in changes.items())
    os.environ[_AGENT] = os.environ.get(_AGENT, "") + entries
