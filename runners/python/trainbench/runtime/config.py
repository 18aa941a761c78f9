"""Reads the environment variables through which `bench` configures a process that it starts."""

from __future__ import annotations

import os
from typing import NamedTuple

# The process also writes these three, for the sake of its children.
PROTOCOL = "TRAINBENCH_PROTOCOL"
CHANNEL_OWNER = "TRAINBENCH_CHANNEL_OWNER"
IMPORTS = "TRAINBENCH_IMPORTS"


class Config(NamedTuple):
    """This is no dataclass, because importing `dataclasses` would slow every timed start-up."""

    protocol: str | None  # A worker finds its two descriptors here, as "REQUESTS,REPLIES".
    channel_owner: int  # This process holds those descriptors, and 0 means that none is known yet.
    imports_log: str | None  # A child process appends each file that it imports to this one.
    uploads_log: str | None  # Uploads are withheld if this is set, and are listed in that file.
    bytecode_folder: str | None  # Compiled modules are kept here between launches.
    script: str  # Results show the script under this name.
    step: str  # This is the kind of step, as --step takes it, or is empty if it must be detected.
    step_name: str | None  # An earlier launch found that this model, function or line ends a step.
    timeout: float  # `bench` waits this many seconds for a reply.
    seed: int  # Both sides of a comparison start their random numbers from this.
    explain_steps: int | None  # `bench explain` profiles this many steps, and 0 leaves it open.
    explain_patience: float  # `bench explain` gives up on a step after this many seconds.
    levers: str | None  # `bench tune` lists the levers to apply, or asks which fit with "?".
    head_root: str | None  # A launch at the base commit must import nothing from this checkout.
    base_root: str  # Such a launch imports from this checkout instead.
    coordinator: str | None  # The ranks of a job reach `bench` at this "HOST PORT TOKEN".
    supervisor: str | None  # Local processes descend from this "BOOT_ID PID_NAMESPACE PID".
    node_agent: str  # Any other process restarts under this program.
    remote: bool  # This process has been restarted in that way.


def config() -> Config:
    """Reads the variables afresh, because the three above change while a process runs."""
    get = os.environ.get
    explain_steps, _, patience = get("TRAINBENCH_EXPLAIN", "").partition(",")
    return Config(
        protocol=get(PROTOCOL),
        channel_owner=int(get(CHANNEL_OWNER) or 0),
        imports_log=get(IMPORTS),
        uploads_log=get("TRAINBENCH_UPLOADS"),
        bytecode_folder=get("TRAINBENCH_BYTECODE"),
        script=get("TRAINBENCH_SCRIPT", ""),
        step=get("TRAINBENCH_STEP", ""),
        step_name=get("TRAINBENCH_STEP_NAME"),
        timeout=float(get("TRAINBENCH_TIMEOUT") or "inf"),
        seed=int(get("TRAINBENCH_SEED") or 0),
        explain_steps=int(explain_steps) if explain_steps else None,
        explain_patience=float(patience or 0),
        levers=get("TRAINBENCH_LEVERS"),
        head_root=get("TRAINBENCH_TODAY_ROOT"),
        base_root=get("TRAINBENCH_OLD_ROOT", ""),
        coordinator=get("TRAINBENCH_TEAM"),
        supervisor=get("TRAINBENCH_INSIDE"),
        node_agent=get("TRAINBENCH_DEPUTY", ""),
        remote=get("TRAINBENCH_AWAY") is not None,
    )
