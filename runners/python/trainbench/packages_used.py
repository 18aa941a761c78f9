"""Names the installed packages that a job needs, for the workflow that `bench init` writes.

It runs in the job's own interpreter. Its argument is a file that lists what the job loaded. It
prints Python's version, and then NAME==VERSION for each package that no other one brings along.
"""

from __future__ import annotations

import os
import re
import sys
from importlib import metadata
from pathlib import Path


def normalised(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def is_among(package: metadata.Distribution, loaded: set[str]) -> bool:
    root = os.path.realpath(str(package.locate_file("")))
    if package.files is not None:
        return any(f"{root}/{file}" in loaded for file in package.files)
    tops = (package.read_text("top_level.txt") or package.metadata["Name"]).split()
    return any(f"{root}/{top}/__init__.py" in loaded for top in tops)


def packages_used(loaded: set[str]) -> list[str]:
    used = {
        normalised(package.metadata["Name"]): package
        for package in metadata.distributions()
        # An editable package is the project itself, or one that no index has.
        if is_among(package, loaded)
        and "editable" not in (package.read_text("direct_url.json") or "")
    }
    brought = {
        normalised(requirement)
        for package in used.values()
        for requirement in package.requires or ()
        if "extra" not in requirement.partition(";")[2]
    }
    # The usual index has no local versions, such as +cpu.
    roots = sorted(used.keys() - brought - {"trainbench"})
    return [f"{name}=={used[name].version.partition('+')[0]}" for name in roots]


if __name__ == "__main__":
    files = set(os.fsdecode(Path(sys.argv[1]).read_bytes()).splitlines())
    # Python itself loads some files at its start, whatever the job does.
    files -= {os.path.realpath(getattr(m, "__file__", None) or "") for m in sys.modules.values()}
    print("{}.{}".format(*sys.version_info), *packages_used(files), sep="\n")
