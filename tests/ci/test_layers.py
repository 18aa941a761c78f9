"""The table of folders in docs/building.md is the rule for who may include whom."""

import graphlib
import re

from conftest import ROOT


def allowed_uses():
    uses = {}
    for row in re.findall(r"^\| `runners/.*", (ROOT / "docs/building.md").read_text(), re.M):
        _, folders, _, used, _ = row.split("|")
        for folder in re.findall(r"`(?:runners/)?(\w+)`", folders):
            uses[folder] = set(re.findall(r"`(\w+)`", used))
    return uses


def test_every_folder_is_in_the_table():
    assert set(allowed_uses()) == {p.name for p in (ROOT / "runners").iterdir() if p.is_dir()}


def test_a_folder_includes_only_what_the_table_allows():
    uses = allowed_uses()
    for folder in graphlib.TopologicalSorter(uses).static_order():  # which refuses a cycle
        uses[folder] = uses[folder].union(*(uses[used] for used in uses[folder]))
    for path in (ROOT / "runners").glob("*/*.?pp"):
        included = set(re.findall(r'#include "runners/(\w+)/', path.read_text()))
        assert included <= uses[path.parent.name] | {path.parent.name}, path


def test_only_an_experiment_and_the_survey_start_workers():
    starts = r"make_unique<Worker>|\bPool \w+|\bLaunch \w+\("
    sources = (ROOT / "runners").glob("*/*.?pp")
    found = {p.stem for p in sources if re.search(starts, p.read_text())}
    assert found == {"experiment", "pool", "side", "worker"}


def test_the_command_line_neither_launches_nor_judges():
    deciders = r'#include "runners/(schedule/|stats/|gate/(judge|rule|outcome|compare))'
    assert not [p for p in (ROOT / "runners/cli").glob("*pp") if re.search(deciders, p.read_text())]
