"""Diagnoses profiles of real scripts, which record_profiles.py has stored.

A finding's rank depends on times, so only a recording can hold it still. The tests in tests/python
run the same scripts, and check what the profiler collects from them.
"""

import json
import re

import pytest
from record_profiles import CAUSES, COMMANDS, MISTAKES, PROFILES, SCRIPTS


@pytest.fixture
def explain(bench):
    def run(name, *arguments):
        finished = bench("explain", PROFILES / f"{name}.json", *arguments)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    return run


@pytest.fixture
def findings(explain):
    return lambda name: json.loads(explain(name, "--json"))["findings"]


def line_ending(script, text):
    lines = enumerate(SCRIPTS[script].read_text().splitlines(), 1)
    return next((f"{script}:{i}" for i, line in lines if line.endswith(text)), "")


@pytest.mark.parametrize("kind", CAUSES)
def test_a_cause_leads_with_its_line_and_goes_with_its_cure(findings, kind):
    leading, line = findings(f"{kind}-slow")[0], line_ending("causes.py", f"# {kind}")
    assert (leading["kind"], leading.get("location", "")) == (kind, line)
    assert CAUSES[kind] in leading["message"]
    assert line not in [
        f.get("location", "") for f in findings(f"{kind}-cured") if f["kind"] == kind
    ]


@pytest.mark.parametrize("kind", MISTAKES)
def test_each_mistake_leads_the_findings_with_its_line(findings, kind):
    leading = findings(kind)[0]
    assert leading["kind"] == kind and leading["location"].startswith("mistakes.py:")
    assert line_ending("mistakes.py", f"# {kind}") in ("", leading["location"])


def test_a_slow_module_leads_with_the_line_inside_it(findings):
    assert findings("slow_module")[0]["location"] == line_ending("causes.py", "# one_slow_module")


@pytest.mark.parametrize("name", ["validation", "validation-with-gradients"])
def test_validation_in_the_step_is_seen_with_or_without_no_grad(findings, name):
    assert findings(name)[0]["kind"] == "evaluation_in_step"


@pytest.mark.parametrize("name", ["mistakes-cured", "validation-cured", "frozen_backbone"])
def test_cured_scripts_get_no_finding_of_a_mistake(findings, name):
    assert {finding["kind"] for finding in findings(name)} <= {"compute_bound", "slow_optimizer"}


def test_the_first_screen_holds_the_line_the_evidence_and_the_edit(explain):
    screen = " ".join(explain("file_writes-slow").splitlines()[:12])
    line = line_ending("causes.py", "# file_writes")
    for part in ("a step", line, "> torch.save(", "Evidence:", "Remedy:"):
        assert part in screen


def test_a_script_with_no_finding_is_told_what_was_checked(explain):
    text = explain("float64-cured")
    assert "Checked:" in text and "heaviest lines" in text and "othing is wrong" not in text


def test_loading_that_overlaps_the_device_is_no_stall(explain):
    answer = json.loads(explain("device-fed", "--json"))
    assert answer["cases"][0]["device"]["busy_share"] > 0.9
    assert answer["findings"] == []


def test_a_loader_that_starves_the_device_leads(findings):
    leading, line = findings("device-loader")[0], line_ending("job.py", "batch_size=None):")
    assert (leading["kind"], leading["location"]) == ("data_stall", line)


def test_host_code_that_starves_the_device_is_told_from_a_read_that_empties_its_queue(findings):
    assert {finding["kind"] for finding in findings("device-host")} == {"slow_line", "host_bound"}
    leading, line = findings("device-read")[0], line_ending("job.py", "loss.item()")
    assert (leading["kind"], leading["location"]) == ("synchronisation", line)


def test_the_recordings_are_of_todays_scripts_and_name_no_absolute_path():
    assert {path.stem for path in PROFILES.iterdir()} == set(COMMANDS)
    for path in PROFILES.iterdir():
        assert not re.search(r'[" ][/~]\w*/', path.read_text()), path.name
        [case] = json.loads(path.read_text())["cases"]
        for location, source in case["profile"]["sources"].items():
            script, number = location.split(":")
            line = SCRIPTS[script].read_text().splitlines()[int(number) - 1]
            assert source in line, f"{location} has changed; run record_profiles.py for {path.stem}"
