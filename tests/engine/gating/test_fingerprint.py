"""Old code runs in today's surroundings, so it has to prove that it is still what it was."""

import json
import os
import shutil
import time

import pytest
from conftest import ROOT, assert_refused
from toy_project import EARNED, SLOW_A

USES_COST = """
def amend(op, kind, reply):
    if op in ("profile", "sample"): factor = {}
    if op == "sample": reply["sample"]["seconds"] *= factor
    if op == "profile" and {counted}: reply["work"]["flops"] *= factor
    if {reported}: reply["loaded"] = loaded.new_files()
from trainbench_loaded import loaded
"""


@pytest.fixture
def site(toy):
    """A folder of installed packages, and the part of bench's Python API that names imports."""
    folder = toy.root.parent / "env" / "site-packages"
    folder.mkdir(parents=True)
    (folder / "trainbench_loaded.py").write_text(
        "import sys, types\n"
        "sys.modules['trainbench'] = types.ModuleType('trainbench')  # which would import torch\n"
        f"sys.modules['trainbench'].__path__ = [{str(ROOT / 'runners/python/trainbench')!r}]\n"
        "from trainbench.runtime.loaded import LoadedFiles\n"
        "loaded = LoadedFiles()\n"
    )
    toy.bench.env["PYTHONPATH"] = f"{folder}:{toy.root / 'lib'}"
    return folder


def install(site, name, version, cost):
    for old in site.glob(f"{name}*"):
        shutil.rmtree(old)
    (site / name).mkdir()
    (site / name / "__init__.py").write_text(f"COST = {cost}\n")
    (site / f"{name}-{version}.dist-info").mkdir()


def costing(expression, counted=False, reported=True):
    return USES_COST.format(expression, counted=counted, reported=reported)


@pytest.fixture(params=["kept worker", "commit"])
def accept(request, toy, site):
    def accept(code):
        toy.edit(code)
        toy.commit()
        toy.bench.accept(toy.run())
        if request.param == "commit":
            shutil.rmtree(toy.bench.cache)

    return accept


def test_a_slower_package_fails_the_run_and_is_named(toy, site, accept):
    install(site, "augment", "1.0", 1)
    accept(costing("__import__('augment').COST"))
    install(site, "augment", "2.0", 3)
    run = toy.run(*EARNED)
    assert (run.exit, run.evidence()) == (1, {"stored"})
    assert "augment (1.0 -> 2.0)" in run.verdicts()["toy/kind=a"]["cause"][0]


def test_a_harmless_upgrade_passes_on_stored_times(toy, site, accept):
    install(site, "augment", "1.0", 1)
    accept(costing("__import__('augment').COST"))
    install(site, "augment", "1.1", 1)
    run = toy.run()
    assert run.exit == 0 and "augment (1.0 -> 1.1)" in run.text
    assert toy.run("--require", "paired").exit == 3


def test_a_package_that_is_never_imported_changes_nothing(toy, site, accept):
    install(site, "unused", "1.0", 1)
    accept(costing("1"))
    install(site, "unused", "2.0", 3)
    run = toy.run(*EARNED)
    assert (run.exit, run.record.get("notes")) == (0, None)


def test_a_module_imported_after_the_greeting_comes_from_the_commit(toy, site):
    toy.write("lib/model.py", "COST = 1")
    toy.edit(costing("__import__('model').COST"))
    toy.commit()
    toy.bench.accept(toy.run())
    toy.write("lib/model.py", "COST = 10")
    run = toy.run(*EARNED)
    assert (run.exit, run.evidence()) == (1, {"paired"})


def test_a_replay_that_does_other_work_than_its_baseline_is_no_evidence(toy, site):
    toy.write("cost.txt", "1")
    toy.accept(costing("int(open('cost.txt').read())", counted=True, reported=False))
    toy.write("cost.txt", "10")
    run = toy.run(*EARNED)
    assert (run.exit, run.evidence()) == (1, {"stored"})
    assert "it now counts 10,000 flops a step, not 1,000" in run.text


def test_a_file_on_the_command_line_is_part_of_the_old_code(toy):
    toy.command += " config.json"
    toy.write("config.json", "{}")
    toy.accept()
    toy.write("config.json", '{"seconds": {"a": 0.06, "b": 0.04, "c": 0.03}}')
    run = toy.run(*EARNED)
    assert run.exit == 1 and "config.json has changed" in run.text


def test_a_commit_is_not_replayed_with_todays_arguments(toy):
    plain = toy.command
    toy.command = f"COST=1 {plain}"
    toy.edit("SLOWDOWN = float(os.environ['COST'])")
    toy.commit()
    toy.bench.accept(toy.run())
    shutil.rmtree(toy.bench.cache)
    toy.command = f"COST=3 {plain}"
    run = toy.run()
    assert run.exit == 1 and "ran with other arguments" in run.text


def test_a_module_that_became_a_package_is_not_replayed(toy, accept):
    module = toy.write("lib/model.py", "COST = 1")
    accept(costing("__import__('model').COST"))
    module.unlink()
    toy.write("lib/model/__init__.py", "COST = 3")
    assert toy.run(*EARNED).exit == 1


def test_an_input_dated_in_the_future_is_fingerprinted(toy):
    toy.command += " settings.json"
    settings = toy.write("settings.json", "{}")
    os.utime(settings, (time.time() + 120,) * 2)
    toy.accept()
    settings.write_text(json.dumps({"seconds": SLOW_A}))
    assert toy.run(*EARNED).exit == 1


def test_shards_that_loaded_other_versions_of_a_module_do_not_merge(toy, site):
    toy.edit(costing("__import__('model').COST"))
    shards = []
    for number in (1, 2):
        toy.write("lib/model.py", f"COST = {number}")
        shards.append(toy.run("--shard", f"{number}/2").path)
    assert_refused(toy.bench("merge", *shards, "--out", "all.json"), "model.py")


def test_a_run_is_not_resumed_once_a_module_has_changed(toy, site):
    toy.write("lib/model.py", "COST = 1")
    toy.edit(costing("__import__('model').COST"))
    part = toy.run("--shard", "1/2").path
    assert toy.bench("run", "--resume", part).returncode == 0
    toy.write("lib/model.py", "COST = 3")
    assert_refused(toy.bench("run", "--resume", part), "model.py has changed")
