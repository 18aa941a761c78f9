import base64
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import invented_job as job
import pytest
from browser import Browser
from conftest import AWKWARD_NAMES

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def report(bench, *arguments):
    finished = bench("report", *arguments, "--out", "report.html")
    assert finished.returncode == 0, finished.stderr
    return bench.folder / "report.html"


def words_in_figures(page):
    figures = map(base64.b64decode, re.findall(r'base64,([^"]+)', page.read_text()))
    return [text.strip() for svg in figures for text in ElementTree.fromstring(svg).itertext()]


def complaints(page):
    """The page's policy forbids every outside request, and the browser logs each attempt."""
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr", "--dump-dom"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent}/profile"]
    loaded = subprocess.run(
        ["chromium", *flags, page.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "</html>" in loaded.stdout
    return [line for line in loaded.stderr.splitlines() if ":CONSOLE" in line]


@pytest.fixture
def nights(bench):
    bench.accept(bench.toy())
    (bench.folder / "nights").mkdir()
    good, bad = bench.toy(), bench.toy(seconds={"a": 0.02, "b": 0.08, "c": 0.03})
    for night in range(12):
        record = (good if night < 7 else bad).record | {"date": f"2099-01-{night + 1:02}T02:00:00Z"}
        for origin in record["origins"].values():
            origin["commit"] = f"{night:02}" * 20
        (bench.folder / "nights" / f"{99 - night}.json").write_text(json.dumps(record))
    return "nights"


def test_a_report_opens_with_the_latest_outcome_and_marks_the_history(bench, nights):
    page = report(bench, nights, "--figures", "figures", "--figure-format", "png")
    heading = re.search("<h1.*?>(.*)</h1>", page.read_text())[1]
    assert re.fullmatch(r"Failed: 3 cases judged, 1 regressed, .* baseline \d+ days old.", heading)
    assert words_in_figures(page).count("2.00x") == 2  # the verdict, and the change
    files = sorted((bench.folder / "figures").iterdir())
    assert [file.read_bytes()[:4] for file in files] == [b"\x89PNG"] * 3


def test_records_of_different_suites_make_one_report(bench):
    page = report(bench, bench.toy(suites=["one"]).path, bench.toy(suites=["two"]).path).read_text()
    assert all(words in page for words in ("Not gated", "<h2>one", "<h2>two"))
    assert "<h2>History" not in page


def test_a_later_run_of_another_suite_does_not_hide_a_regression(bench):
    first = bench.toy(suites=["one"])
    bench.accept(first)
    later = [bench.toy(suites=["one"], seconds={"a": 1}), bench.toy(suites=["two"])]
    assert ">Failed: " in report(bench, first.path, *(run.path for run in later)).read_text()


def test_names_stay_text_in_the_page_and_its_figures(bench, awkward):
    page = report(bench, awkward)
    assert page.read_text().count("<script") == 1 and "&lt;script&gt;" in page.read_text()
    assert set(AWKWARD_NAMES) <= set(words_in_figures(page))


@needs_chromium
def test_a_browser_finds_no_error_and_no_outside_request(bench, nights):
    page = report(bench, nights)
    assert complaints(page) == []
    page.write_text(page.read_text().replace("<body>", '<body><img src="elsewhere.png">'))
    assert "elsewhere.png" in complaints(page)[0]


SHOWN = "[...document.querySelectorAll('tr[data-case]')].filter(row => row.checkVisibility())"


@needs_chromium
def test_cases_can_be_filtered_and_a_point_of_the_history_names_its_commit(bench, nights):
    with Browser(report(bench, nights)) as browser:

        def shown():
            return browser.value(SHOWN + ".map(row => row.dataset.case[9]).join('')")

        assert shown() == "abc"
        browser.click("[name=attention]")
        assert shown() == "b"
        browser.click("[name=attention]")
        browser.click("[name=words]")
        browser.call("Input.insertText", text="UNCHANGED")
        assert shown() == "ac"
        browser.call("Input.insertText", text=" kind=c")
        assert shown() == "c" and browser.value("filter.count.value") == "1 of 3 cases"

        for across, words in [(0.02, "40 ms on 2099-01-01"), (0.62, "80 ms on 2099-01-08")]:
            browser.click(".panel[data-id='toy/kind=b']", across)
            assert words in browser.value("point.textContent")
        assert browser.value("point.textContent").endswith("at commit " + "07" * 6)


@needs_chromium
def test_a_phones_first_screen_has_the_verdict_and_what_to_do(bench, nights):
    with Browser(report(bench, nights), width=390, height=844) as browser:
        header = "document.querySelector('header')"
        assert browser.value(header + ".getBoundingClientRect().bottom") < 844
        assert browser.value("document.documentElement.scrollWidth") <= 390
        for words in ("Failed", "toy/kind=b: regressed 2.00x", "bench accept"):
            assert words in browser.value(header + ".innerText")


def test_a_jobs_report_opens_with_its_segments_and_draws_its_steps_and_memory(bench):
    record = job.slow_evaluation(AWKWARD_NAMES[0], turns=15)
    record["cases"][0]["windows"] = [[0.02] * 14 + [0.9], [0.02] * 14]
    page = report(bench, job.write(bench.folder / "job.json", record))
    text = page.read_text()
    table = text[text.index("</h1>") : text.index("<h2>Why")]
    row = re.search('<tr class="regressed">(.*?)</tr>', table, re.DOTALL)[1]
    assert re.sub("<.*?>", " ", row).split() == ["evaluation", "600", "ms", "5.70", "s"]
    assert "Before, 200 steps" in table and text.count("<script") == 1
    assert "Step time along the job" in text and "Memory along the job" in text
    words = words_in_figures(page)
    assert words.count("before") == words.count("after") == 2 and "300 MiB" in words


@pytest.fixture
def nights_of_a_job(bench):
    """They are kept as `bench nightly` keeps them, and the first is from before segments."""
    (bench.folder / "nights").mkdir()
    for night in range(8):
        side = job.side(evaluation=5.7, memory=900 * job.MIB) if night > 4 else job.side()
        side |= {"segments": []} if night == 0 else {}
        path = job.write(
            bench.new_path("job"), job.record(side, date=f"2027-01-1{night}T02:00:00Z")
        )
        brief = bench("export", path, "--format", "brief").stdout
        (bench.folder / "nights" / path.name).write_text(brief)
    return "nights"


def test_each_segment_and_the_memory_have_a_history(bench, nights_of_a_job):
    (series,) = json.loads(bench("history", nights_of_a_job, "--json").stdout)["series"]
    values = {part["metric"]: part["values"] for part in series["metrics"]}
    assert values["evaluation_seconds"] == [None] + [0.6] * 4 + [5.7] * 3
    assert values["resident_bytes"][-1] == 900 * job.MIB and "compile_seconds" not in values
    words = words_in_figures(report(bench, nights_of_a_job))
    assert {"set-up", "training steps", "evaluation", "checkpoint", "the whole job"} <= set(words)


@needs_chromium
def test_a_jobs_page_fits_a_phone_and_names_a_point_of_its_memory(bench, nights_of_a_job):
    latest = job.write(bench.folder / "job.json", job.slow_evaluation())
    with Browser(report(bench, nights_of_a_job, "--record", latest), 390, 844) as browser:
        assert (
            browser.value("document.querySelector('header').getBoundingClientRect().bottom") < 844
        )
        assert browser.value("document.documentElement.scrollWidth") <= 390
        browser.click(f".panel[data-id='{job.ID}, resident memory']", 0.95)
        assert "900 MiB on 2027-01-17" in browser.value("point.textContent")
