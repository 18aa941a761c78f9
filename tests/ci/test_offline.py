import json
import os
import shutil
import subprocess
import sys
import tarfile
import time

import pytest
from conftest import ROOT, processes_in

sys.path.append(str(ROOT / "ci" / "offline"))
import stages
from driver import Driver, Stage, limit_of

# It logs its arguments, and writes the record that the test left for its stage or a sound one.
STAND_IN_BENCH = """#!/bin/bash
echo "$*" >>calls
[[ $1 == run && $* =~ --out\\ ([^ ]+) ]] || exit 0
record=${BASH_REMATCH[1]}
cp "${record##*/}" "$record" 2>/dev/null || cp sound.json "$record"
[[ $* != *--plant* ]]
"""


def test_the_offline_bundle_is_small_and_finds_its_libraries_where_it_is_unpacked(tmp_path):
    bundle = tmp_path / "bundle.tar.gz"
    subprocess.run([ROOT / "ci" / "offline" / "pack", bundle], check=True)
    assert bundle.stat().st_size < 50 * 2**20
    subprocess.run(["tar", "-xzf", bundle], cwd=tmp_path, check=True)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(probe CXX)
        find_package(libjpeg-turbo REQUIRED)
        file(GENERATE OUTPUT found CONTENT $<TARGET_FILE:libjpeg-turbo::turbojpeg>)
    """)
    libraries = tmp_path / "trainbench" / "build" / "libraries"
    configure = ["cmake", "-GNinja", "-Bprobe", f"-DCMAKE_PREFIX_PATH={libraries}"]
    subprocess.run(configure, cwd=tmp_path, check=True)
    assert (tmp_path / "probe" / "found").read_text().startswith(str(libraries))


def drive(folder, *groups, call_seconds=540):
    status = Driver(list(groups), folder / "state", folder / "out").run(call_seconds)
    return status, summary_in(folder / "out")


def summary_in(out):
    rows = [row.split() for row in (out / "summary.txt").read_text().splitlines()[1:]]
    return {row[0]: " ".join(row[1:] if row[1] == "not" else [row[1], *row[3:]]) for row in rows}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_limits_add_up_to_25_minutes_and_only_crash_tests_share_the_card(monkeypatch):
    monkeypatch.chdir(ROOT)
    groups = stages.usual_groups("torch")
    assert sum(map(limit_of, groups)) <= 25 * 60
    assert max(map(limit_of, groups + stages.only_when_named())) < 9 * 60
    build, crashes, *timed = ([stage.name for stage in group] for group in groups)
    assert build == ["build"] and {"wheel", "graph", "smoke-glow"} < set(crashes)
    assert timed[:4] == [["glow"], ["glow-gate"], ["gpt-same"], ["gpt-planted"]]
    assert ["input_size"] in timed and {len(names) for names in timed} == {1}


def test_a_stuck_stage_is_ended_at_its_limit_and_the_next_one_runs(here):
    stuck = Stage("stuck", "trap '' TERM; sleep 600 & sleep 600", 0.3)
    status, summary = drive(here, [stuck], [Stage("next", "printf hello", 60)])
    assert status == 1 and summary["next"] == "0 met"
    assert "MISSED: stopped to keep its limit of 0.3 s" in summary["stuck"]
    assert (here / "out/offline.log").read_text().endswith("\nnext: hello\n")
    deadline = time.monotonic() + 30
    while processes_in(here) != [str(os.getpid())]:
        assert time.monotonic() < deadline


def test_the_stages_of_a_group_run_together_and_their_logs_are_written_as_they_go(here):
    waits = "echo $((6 * 7)); until grep -qsx '{}: 42' out/offline.log; do sleep 0.01; done"
    group = [Stage("a", waits.format("b"), 60), Stage("b", waits.format("a"), 60)]
    assert drive(here, group) == (0, {"a": "0 met", "b": "0 met"})


def test_a_line_asks_for_an_exit_status_a_time_and_a_sound_output(here):
    group = [
        Stage("fails", "exit 1", 60, status=1),
        Stage("passes", "true", 60, status=1),
        Stage("late", "sleep 0.05", 60, within=0.01),
        Stage("silent", "true", 60, fault=(here / "absent").read_text),
    ]
    status, summary = drive(here, group)
    assert status == 1 and summary["fails"] == "1 met"
    assert summary["passes"] == "0 MISSED: it should exit 1"
    assert summary["late"] == "0 MISSED: it should take at most 0.01 s"
    assert summary["silent"].startswith("0 MISSED: its output cannot be read")


def test_a_stage_that_might_outlast_the_call_waits_for_the_next_call(here):
    groups = [Stage("a", "echo a >>ran; false", 60)], [Stage("b", "echo b >>ran", 60)]
    status, summary = drive(here, *groups, call_seconds=60)
    assert status == 75 and summary["b"] == "not run"
    status, summary = drive(here, *groups, call_seconds=60)
    assert status == 1 and summary == {"a": "1 MISSED: it should exit 0", "b": "0 met"}
    assert (here / "ran").read_text() == "a\nb\n"


def test_a_failed_build_stops_the_run_and_is_tried_again(here):
    groups = [Stage("build", "test -e fixed", 60, essential=True)], [Stage("b", "true", 60)]
    status, summary = drive(here, *groups)
    assert status == 1 and summary["b"] == "not run"
    (here / "fixed").touch()
    assert drive(here, *groups)[0] == 0


def write_record(path, verdict="unchanged", **fields):
    case = {"id": "c", "status": "ok", "seconds": 0.025, "profile": {"device": {"name": "card"}}}
    verdicts = [{"id": "c", "metric": "time", "verdict": verdict}]
    path.write_text(json.dumps({"cases": [case | fields], "verdicts": verdicts}))


def run_with_a_stand_in(folder, *names):
    shutil.copytree(ROOT / "ci/offline", folder / "ci/offline")
    (folder / "suites").symlink_to(ROOT / "suites")
    (folder / "build/offline").mkdir(parents=True)
    (folder / "build/offline/bench").write_text(STAND_IN_BENCH)
    (folder / "build/offline/bench").chmod(0o755)
    write_record(folder / "sound.json")
    variables = {"PATH": os.environ["PATH"], "PYTHON": sys.executable}
    return subprocess.run([folder / "ci/offline/run", *names], env=variables).returncode


def test_the_planted_slowdown_is_sized_by_the_step_that_was_just_measured(tmp_path):
    write_record(tmp_path / "gpt-planted.json", "regressed")
    assert run_with_a_stand_in(tmp_path, "glow", "glow-gate", "gpt-same", "gpt-planted") == 0
    assert summary_in(tmp_path / "results")["glow-gate"] == "0 met, within 90 s"
    _, save, _, _, planted = (tmp_path / "calls").read_text().splitlines()
    assert save.startswith("baseline save")
    assert "gpt.py cuda --plant 0.03 --step-seconds 0.025 --against-script" in planted
    with tarfile.open(tmp_path / "results/records.tar.gz") as records:
        assert "./records/gpt-planted.json" in records.getnames()


def test_the_right_exit_status_does_not_excuse_a_crash_a_lost_trace_or_no_verdict(tmp_path):
    write_record(tmp_path / "graph.json", warnings=["the worker crashed"])
    write_record(tmp_path / "smoke-glow.json", profile={})
    write_record(tmp_path / "gpt-same.json", "inconclusive")
    assert run_with_a_stand_in(tmp_path, "graph", "smoke-glow", "gpt-same", "gpt-planted") == 1
    assert summary_in(tmp_path / "results") == {
        "graph": "0 MISSED: c: the worker crashed",
        "smoke-glow": "0 MISSED: no case has a trace of the device",
        "gpt-same": "0 MISSED: c is inconclusive",
        "gpt-planted": "1 MISSED: c is unchanged",
    }


def test_the_table_misses_its_line_for_a_wide_interval_or_a_rival_that_did_not_run(
    here, monkeypatch
):
    def contrast(work, rival, high):
        case = "frameworks/work=" + work + "/framework={}/execution={}"
        ours, theirs = case.format("libtorch", "graph"), case.format(rival, "eager")
        return {"case": ours, "reference": theirs, "high": high}

    rivals = ("tuned_eager", "reduce_overhead")
    contrasts = [contrast(work, rival, 0.2) for work in stages.TARGETS for rival in rivals]
    monkeypatch.setattr(stages, "record_of", lambda _: {"contrasts": contrasts})
    assert stages.target_fault("table") == ""
    contrasts[0]["high"] = 0.3
    contrasts.pop()
    assert stages.target_fault("table") == (
        "glow over tuned_eager is up to 0.30, against 0.25; "
        "fast_cifar over reduce_overhead is not measured, against 1"
    )


def test_an_unknown_stage_is_refused(tmp_path):
    assert run_with_a_stand_in(tmp_path, "glov") == 2
