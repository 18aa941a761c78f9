import csv
import io
import json
import re
from xml.etree import ElementTree

import invented_job as job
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


def job_export(bench, record, form="markdown"):
    return export(bench, job.write(bench.new_path("job"), record), form)


def test_markdown_opens_with_both_sides_time_by_segment_and_says_one_finding_once(bench):
    text = job_export(bench, job.slow_evaluation())
    lines = text.splitlines()
    assert lines[2:6] == [
        f"| {job.ID} | set-up | training steps | evaluation | checkpoint | shutdown "
        "| the whole job |",
        "|---|--:|--:|--:|--:|--:|--:|",
        "| Before | 2.00 s | 4.00 s | 600 ms | 100 ms | 300 ms | 7.00 s |",
        "| After | 2.00 s | 4.00 s | **5.70 s** | 100 ms | 300 ms | 12.1 s |",
    ]
    assert lines[7].startswith("- **" + job.SENTENCE.replace(">", "&gt;"))
    assert text.count("train.py:88") == text.count("regressed in") == 1
    assert all(words in text for words in ("policy has changed", "bench accept", "--against main"))


def test_a_short_summary_keeps_what_else_went_wrong(bench):
    record = job.slow_evaluation(cause=[job.SENTENCE, *"abcdef"])
    record["verdicts"].append({"id": "script/command=b.py", "metric": "time", "verdict": "missing"})
    record["training"] = [{"id": job.ID, "same": False, "message": "step 7 differs"}]
    text = job_export(bench, record)
    assert len(text.splitlines()) <= 12
    assert all(words in text for words in ("b.py: missing", "step 7 differs", "5 more in the"))


def test_two_findings_are_both_shown_after_the_segments(bench):
    record = job.slow_evaluation()
    record["verdicts"].append(record["verdicts"][1] | {"metric": "resident_bytes"})
    text = job_export(bench, record)
    assert text.splitlines()[4].startswith("| Before |") and "time by segment" not in text
    assert re.findall(r"regressed in (\w+)", text)[:2] == ["evaluation_seconds", "resident_bytes"]
    assert "job_seconds" not in text


@pytest.mark.parametrize("ended, rest", [(True, "300 ms | 7.00 s |"), (False, "6.70 s |")])
def test_a_stored_reference_has_its_segments_too(bench, ended, rest):
    job.write(bench.folder / "old.json", job.record(job.side(ended=ended)))
    job.write(bench.folder / "new.json", job.record(job.side(ended=ended, evaluation=5.7)))
    assert bench("compare", "old.json", "new.json", "--out", "both.json").returncode == 1
    lines = export(bench, "both.json", "markdown").splitlines()
    assert lines[4] == "| Before | 2.00 s | 4.00 s | 600 ms | 100 ms | " + rest


def test_segments_say_when_there_is_no_other_side_or_it_covered_other_steps(bench):
    alone = job_export(bench, job.record(job.side()))
    assert "| This run | 2.00 s |" in alone and "Before" not in alone
    unequal = job_export(bench, job.slow_evaluation(turns=15))
    assert "| Before, 200 steps |" in unequal and "| After, 150 steps |" in unequal


def test_a_jobs_name_and_its_cause_stay_text(bench):
    text = job_export(bench, job.slow_evaluation("<b>|@all", cause=["<i>**\n# x"]))
    assert not any(raw in text for raw in ("<b>", "<i>", "@all", "\n# x"))
    assert text.splitlines()[2].startswith("| &lt;b&gt;\\|@")


def test_junit_and_csv_give_the_finding_and_not_what_follows_from_it(bench):
    (case,) = ElementTree.fromstring(job_export(bench, job.slow_evaluation(), "junit"))[0]
    assert case[0].get("message").startswith("regressed in evaluation_seconds")
    assert case[0].text.count(job.SENTENCE) == 1
    (row,) = csv.DictReader(io.StringIO(job_export(bench, job.slow_evaluation(), "csv")))
    assert (row["metric"], row["verdict"]) == ("evaluation_seconds", "regressed")
