"""A launcher such as srun starts processes that do not descend from `bench`, which then can neither
sandbox nor end them. Such a process restarts under a node agent that does both."""

from __future__ import annotations

import os
import sys

from trainbench.runtime.config import pass_on


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def boot_id() -> str:
    try:
        return _read("/proc/sys/kernel/random/boot_id").decode().strip()
    except OSError:  # Older releases of gVisor have none, and `bench` then sends an empty one.
        return ""


def _descends_from(ancestor: int) -> bool:
    process = os.getppid()
    try:
        while process > 1 and process != ancestor:
            process = int(_read(f"/proc/{process}/stat").rsplit(b")", 1)[1].split()[1])
    except OSError:  # The process is another user's, or has just ended.
        return False
    return process == ancestor


def _is_remote(supervisor: str) -> bool:
    boot, namespace, process = supervisor.split(" ")
    if boot != boot_id():
        return True
    in_a_container = namespace != os.readlink("/proc/self/ns/pid")
    return not in_a_container and not _descends_from(int(process))


def restart_if_remote(supervisor: str, node_agent: str) -> None:
    if not _is_remote(supervisor):
        return
    pass_on(channel_owner=0, imports_log="")  # These name processes on the launching machine.
    if not os.access(node_agent, os.X_OK):
        sys.exit(f"every machine of a job needs bench at {node_agent}, and this one lacks it")
    arguments = map(os.fsdecode, _read("/proc/self/cmdline").split(b"\0")[1:-1])
    os.execv(node_agent, [node_agent, "--as-deputy", sys.executable, *arguments])
