"""Random file calls give the same results in the sandbox as on a real tree, and change nothing.

TRAINBENCH_FUZZ_SEEDS=5000 runs more sequences than the usual few.
"""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import random_calls
from ways import each_way

SEEDS = int(os.environ.get("TRAINBENCH_FUZZ_SEEDS", "100"))
SEEDS_IN_A_LAUNCH = 250
# A folder's name ends in "/" and a link's in "@".
MAY_BE_ADDED = re.compile(r"hub/models--\d+/((blobs|refs)/.*|snapshots/(.*[/@])?)")
MAY_CHANGE = re.compile(r"hub/models--\d+/blobs/b\.incomplete")


def furnish(root, seeds):
    shutil.rmtree(root, ignore_errors=True)
    (root / "results").mkdir(parents=True)
    for seed in seeds:
        for area in random_calls.areas_of(root, seed):
            random_calls.furnish(area)


def files(root):
    found = {}
    for folder, folders, others in os.walk(root):
        for path in (f"{folder}/{name}" for name in folders + others):
            status, name = os.lstat(path), path[len(str(root)) + 1 :]
            state = status.st_mode, status.st_mtime_ns
            if name.startswith("results") or MAY_CHANGE.fullmatch(name):
                continue
            if stat.S_ISLNK(status.st_mode):
                found[name + "@"] = *state, os.readlink(path)
            elif stat.S_ISDIR(status.st_mode):
                # A new file in a cache gives its folder a new time.
                found[name + "/"] = status.st_mode if name.startswith("hub") else state
            else:
                found[name] = *state, Path(path).read_bytes()
    return found


def differences(expected, seen):
    for seed, calls in expected.items():
        for count, (real, protected) in enumerate(zip(calls, seen[seed], strict=True)):
            if real != protected:
                lines = [f"seed {seed}", *calls[:count], f"real: {real}", f"seen: {protected}"]
                yield "\n".join(lines)
                break


@each_way
@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_IN_A_LAUNCH))
def test_random_calls_give_the_real_results_and_change_nothing(bench, way, first):
    root = bench.folder / "root"
    seeds = range(first, min(SEEDS, first + SEEDS_IN_A_LAUNCH))
    script = [sys.executable, random_calls.__file__, str(root), way, str(first), str(len(seeds))]
    furnish(root, seeds)
    subprocess.run(script, check=True)
    expected = json.loads((root / "results/seen.json").read_text())

    furnish(root, seeds)
    before = files(root)
    bench.folder = root / "project"
    bench.env |= {"HF_HUB_CACHE": str(root / "hub"), "TRAINBENCH_PROTECTION": way}
    finished = bench("explain", "--script", " ".join(script), "--allow-writes", root / "results")
    assert (root / "results/seen.json").exists(), finished.stdout + finished.stderr
    after = files(root)
    assert [name for name in before if before[name] != after.get(name)] == []
    added = after.keys() - before.keys()
    assert added and [name for name in added if not MAY_BE_ADDED.fullmatch(name)] == []
    different = list(differences(expected, json.loads((root / "results/seen.json").read_text())))
    assert not different, f"{len(different)} sequences differ, such as {min(different, key=len)}"
