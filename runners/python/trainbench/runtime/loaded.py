"""Lists the files that this process has imported, for the fingerprint that `bench` keeps."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from importlib.machinery import ModuleSpec
from typing import Sequence

from trainbench.runtime.config import config, pass_on
from trainbench.runtime.sources import find_spec_after, is_trainbench_or_stdlib, module_files


class Reporter:
    def __init__(self, path: str) -> None:
        self._path = path

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = find_spec_after(self, name, path)
        if spec is not None and spec.origin and spec.has_location:
            with contextlib.suppress(OSError), open(self._path, "ab") as shared:  # it may be gone
                shared.write(os.fsencode(spec.origin) + b"\n")
        return spec


def report_to_parent() -> None:
    if log := config().imports_log:
        sys.meta_path.insert(0, Reporter(log))


class LoadedFiles:
    """This must exist before any fork, so that a loader's processes can report their imports."""

    def __init__(self) -> None:
        self._named: set[str] = set()
        self._modules = 0
        self._shared = tempfile.TemporaryFile()  # noqa: SIM115
        self._read = 0
        pass_on(imports_log=f"/proc/{os.getpid()}/fd/{self._shared.fileno()}")
        os.register_at_fork(after_in_child=report_to_parent)

    def new_files(self) -> list[str]:
        """Returns the files that no earlier call has returned."""
        size = os.fstat(self._shared.fileno()).st_size
        lines = os.pread(self._shared.fileno(), size - self._read, self._read)
        self._read = size
        names = set(map(os.fsdecode, lines.splitlines()))
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            names |= module_files()
        names -= self._named
        self._named |= names
        return sorted(os.path.realpath(name) for name in names if not is_trainbench_or_stdlib(name))
