"""The order of the groups in docs/contributing.md is the rule for who may include whom."""

import graphlib
import re

from conftest import ROOT

RUNNERS = ROOT / "runners"
TABLES = (ROOT / "docs/contributing.md").read_text().split("### The groups")[1].split("\n#")[0]
GROUPS = re.findall(r"^\| `(\w+)` \|", TABLES, re.M)


def includes_of(path):
    return [RUNNERS / name for name in re.findall(r'#include "runners/(.+)"', path.read_text())]


def group_of(path):
    return path.relative_to(RUNNERS).parts[0]


def test_every_group_is_in_the_table():
    assert set(GROUPS) == {path.name for path in RUNNERS.iterdir() if path.is_dir()}


def test_a_group_includes_only_those_above_it():
    for path in RUNNERS.rglob("*.?pp"):
        group = group_of(path)
        above = ["system", "model"] if group == "suite" else GROUPS[: GROUPS.index(group)]
        assert set(map(group_of, includes_of(path))) <= {group, *above}, path


def test_the_folders_inside_the_groups_form_no_cycle():
    uses = {}
    for path in RUNNERS.rglob("*.?pp"):
        others = {file.parent for file in includes_of(path)} - {path.parent}
        uses.setdefault(path.parent, set()).update(others)
    assert uses
    graphlib.TopologicalSorter(uses).prepare()  # It raises CycleError, which names the folders.


def test_only_an_experiment_and_the_probe_start_workers():
    starts = r"make_unique<Worker>|\bPool \w+|\bLaunch \w+\("
    found = {path.stem for path in RUNNERS.rglob("*.?pp") if re.search(starts, path.read_text())}
    assert found == {"experiment", "pool", "side", "worker"}


def test_the_command_line_neither_launches_nor_judges():
    deciders = r"engine/schedule/|analysis/(stats/|gate/(judge|rule|outcome|compare))"
    included = [file for path in (RUNNERS / "cli").rglob("*pp") for file in includes_of(path)]
    assert included and not [file for file in included if re.search(deciders, str(file))]
