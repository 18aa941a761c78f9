import base64
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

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
