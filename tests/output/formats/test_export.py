import csv
import io
import json
from xml.etree import ElementTree

import pytest
from conftest import AWKWARD_NAMES


def export(bench, path, form):
    finished = bench("export", path, "--format", form)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture
def regression(bench):
    bench.accept(bench.toy())
    return bench.toy(seconds={"a": 0.02, "b": 0.08}).path


def test_a_brief_record_loses_its_profiles_and_nothing_that_is_judged(bench):
    operator = {"phase": "forward", "name": "aten::mm", "calls": 1, "seconds": 0.01}
    run = bench.toy(profile={"seconds": 0.02, "operators": [operator]})
    assert run.record["cases"][0]["profile"]["operators"]
    brief = export(bench, run.path, "brief")
    for whole, case in zip(run.record["cases"], json.loads(brief)["cases"], strict=True):
        assert not case.get("profile")
        assert (case["launches"], case["work"]) == (whole["launches"], whole["work"])
    (bench.folder / "brief.json").write_text(brief)
    assert bench("compare", "brief.json", run.path).returncode == 0
    more = bench.toy(work={"ops": 200}, profile={"seconds": 0.02, "operators": [operator]})
    compared = bench("compare", "brief.json", more.path)
    assert compared.returncode == 1 and "aten::mm" not in compared.stdout


def test_markdown_leads_with_the_outcome_and_the_regression(bench, regression):
    lines = export(bench, regression, "markdown").splitlines()
    assert lines[0] == (
        "### Failed: 2 cases judged, 1 regressed, 0 muted and 0 undecided, "
        "against a baseline under a day old."
    )
    assert lines[2].startswith("- **toy/kind=b**: regressed 2.00x")


def test_junit_fails_the_regressed_case_and_errs_on_the_missing_one(bench, regression):
    suite = ElementTree.fromstring(export(bench, regression, "junit"))[0]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"]]
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("3", "1", "1")


def test_junit_is_not_green_when_the_gate_could_not_judge(bench):
    run = bench.toy("--require", "paired")
    assert ElementTree.fromstring(export(bench, run.path, "junit")).get("errors") == "1"


def test_csv_has_a_row_a_case(bench, regression):
    rows = list(csv.DictReader(io.StringIO(export(bench, regression, "csv"))))
    assert [row["verdict"] for row in rows] == ["unchanged", "regressed", "missing"]
    assert (float(rows[1]["seconds"]), float(rows[1]["ratio"])) == pytest.approx((0.08, 2))


def test_gbench_has_a_row_a_case_and_reads_back(bench, regression):
    text = export(bench, regression, "gbench")
    rows = json.loads(text)["benchmarks"]
    assert [(row["name"], round(row["real_time"]), row["time_unit"]) for row in rows] == [
        ("toy/kind=a", 20_000_000, "ns"),
        ("toy/kind=b", 80_000_000, "ns"),
    ]
    (bench.folder / "exported.json").write_text(text)
    assert bench("compare", regression, "exported.json").returncode == 0


def test_names_stay_text(bench, awkward):
    cases = ElementTree.fromstring(export(bench, awkward, "junit"))[0]
    assert [case.get("name") for case in cases] == AWKWARD_NAMES
    cells = [row[0] for row in csv.reader(io.StringIO(export(bench, awkward, "csv")))][1:]
    assert cells == ["'" + name if name[0] in "=@" else name for name in AWKWARD_NAMES]
    markdown = export(bench, awkward, "markdown")
    assert "<script" not in markdown and "@all" not in markdown and "| a\\|b |" in markdown
