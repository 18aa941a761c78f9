#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file, with the commands that the builds use.

The CUDA build's commands cover the CUDA-only files, and the CPU build's cover the rest.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Command = dict[str, str]


def output_of(*command: str | Path, flavour: str = "cpu") -> str:
    environment = os.environ | {"TRAINBENCH_FLAVOUR": flavour}
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True).strip()


def commands_of(flavour: str) -> list[Command]:
    """The build's commands, made fit for clang, which cannot read GCC's precompiled headers."""
    build = Path(output_of("ci/build", "build.ninja", flavour=flavour))
    prefix = Path(output_of("ci/environment", flavour))
    toolchain = (
        f" --target=x86_64-conda-linux-gnu --gcc-toolchain={prefix} -idirafter {prefix}/include"
        f" --sysroot={prefix}/x86_64-conda-linux-gnu/sysroot -Wno-everything"
    )
    commands: list[Command] = json.loads((build / "compile_commands.json").read_text())
    for entry in commands:
        entry["command"] = re.sub(r" -include \S+cmake_pch.hxx", "", entry["command"]) + toolchain
    return commands


def sources_in(entry: Command) -> set[Path]:
    """A unity file stands for the files that it includes."""
    path = Path(entry["file"])
    if path.parent.name != "Unity":
        return {path}
    return {ROOT / name for name in re.findall(r'#include "(.+)"', path.read_text())}


def joined(entries: list[Command], folder: Path) -> list[Command]:
    """Parsing headers takes most of the time, so a folder's unity files are checked as one."""
    targets: dict[tuple[Path, str], list[Command]] = {}
    for entry in entries:
        path = Path(entry["file"])
        batches = (path.parent, re.sub(r"\d+", "", path.name))
        targets.setdefault(batches if path.parent.name == "Unity" else (path, ""), []).append(entry)
    commands = []
    for number, group in enumerate(sorted(targets.values(), key=len, reverse=True)):
        first, whole = group[0], folder / f"{number}.cpp"
        whole.write_text("".join(f'#include "{entry["file"]}"\n' for entry in group))
        command = first["command"].replace(f"-c {first['file']}", f"-c {whole}")
        commands.append(first | {"file": str(whole), "command": command} if group[1:] else first)
    return commands


def main() -> int:
    patterns = sys.argv[1:] or ["*.cpp", ":!tests/compat"]  # Those files may never be edited.
    names = output_of("git", "ls-files", "-co", "--exclude-standard", *patterns)
    unchecked = {ROOT / name for name in names.split()}
    chosen = []
    for flavour in ("cpu", "cuda13"):
        for entry in commands_of(flavour) if unchecked else []:
            if sources_in(entry) & unchecked:
                unchecked -= sources_in(entry)
                chosen.append(entry)
    if unchecked:
        sys.exit(f"no build compiles {', '.join(map(str, sorted(unchecked)))}")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        chosen = joined(chosen, Path(folder))
        (Path(folder) / "compile_commands.json").write_text(json.dumps(chosen))

        def passes(entry: Command) -> bool:
            command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", "-p", folder]
            command.append(entry["file"])
            finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
            if finished.returncode != 0:
                print(finished.stdout or finished.stderr, flush=True)
            return finished.returncode == 0

        results = list(pool.map(passes, chosen))
    print(f"clang-tidy: {results.count(False)} of {len(results)} compilations have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
