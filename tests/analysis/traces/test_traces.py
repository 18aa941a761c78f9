"""`bench explain` on profiler traces whose right answers are known by construction."""

import gzip
import json
import subprocess
import sys

import pytest
from conftest import ROOT, assert_refused
from made_up import Trace, starved


def explain(bench, *paths):
    finished = bench("explain", *paths, "--json")
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def explained(bench, step, steps=50):
    answer = explain(bench, Trace().steps(steps, step).write(bench.folder / "t.json"))
    return answer["cases"][0], answer["findings"]


def kinds(findings):
    return [finding["kind"] for finding in findings]


def milliseconds(rows, key="name"):
    return {row[key]: round(1000 * row["seconds"], 1) for row in rows}


def test_a_device_that_waits_for_the_loader(bench):
    case, findings = explained(bench, starved)
    assert case["seconds"] == pytest.approx(0.010)
    assert case["device"]["busy_share"] == pytest.approx(200 / 494)
    phases = {"data": 6, "forward": 0.1, "backward": 0.1, "optimizer": 3.8}
    assert milliseconds(case["phases"]).items() >= phases.items()
    assert milliseconds(case["device"]["phases"]) == {"backward": 3, "forward": 1}
    assert case["device"]["kernels"][0]["launched_by"] == "aten::mm"
    assert kinds(findings) == ["data_stall"]
    assert findings[0]["share"] == pytest.approx(0.59, abs=0.005)


def test_a_single_step_shows_the_wait_before_its_first_kernel(bench):
    assert kinds(explained(bench, starved, steps=1)[1]) == ["data_stall"]


def test_loading_behind_a_busy_device_is_no_stall(bench):
    case, findings = explained(bench, lambda t: (t.load(9.9), t.launch(10)))
    assert case["device"]["busy_share"] == pytest.approx(1)
    assert kinds(findings) == []


def test_a_device_that_starves_for_launches(bench):
    _, findings = explained(bench, lambda t: [t.launch(0.02) for _ in range(10)])
    assert kinds(findings) == ["host_bound"] and "forward" in findings[0]["message"]
    assert findings[0]["share"] == pytest.approx(0.785, abs=0.01)  # The profiler takes a part.


def test_idle_time_is_charged_to_a_read_only_as_far_as_the_host_waited(bench):
    case, findings = explained(bench, lambda t: (t.launch(2), t.wait(), t.spend(7.9)))
    assert milliseconds(case["device"]["idle"], "cause") == {"host": 6, "synchronise": 2}
    assert kinds(findings) == ["host_bound", "synchronisation"]
    assert "aten::item" in findings[1]["message"] and case["device"]["synchronisations"] == 1


def test_a_blocking_copy_is_told_from_a_read(bench):
    def step(trace):
        trace.launch(1, "Memcpy HtoD (Pageable -> Device)", "aten::to")
        trace.wait("aten::to")
        trace.spend(3)
        trace.launch(6)

    case, findings = explained(bench, step)
    assert kinds(findings) == ["copies"] and case["device"]["bytes_to_device"] == 1000


def test_overlap_is_the_share_of_communication_beside_another_kernel(bench):
    def step(trace):
        trace.launch(2.1)
        trace.launch(8, "ncclDevKernel_AllReduce_Sum_f32(ncclWork*)", "c10d::allreduce_", stream=9)
        trace.spend(8)

    case, findings = explained(bench, step)
    assert case["device"]["overlap_share"] == pytest.approx(0.25)
    assert kinds(findings) == ["communication"]


def rank(number, loading):
    def step(trace):
        trace.load(loading)
        trace.launch(2)
        trace.launch(9 - loading, "ncclKernel_AllReduce", "c10d::allreduce_")
        trace.spend(10.9 - loading)

    return Trace(number).steps(10, step)


def test_the_straggler_is_the_rank_that_the_others_wait_for(bench):
    for number, loading in enumerate([1, 1, 8, 1]):
        rank(number, loading).write(bench.folder / "ranks" / f"node.{9 - number}.pt.trace.json.gz")
    (bench.folder / "ranks" / "config.json").write_text("{}")
    answer = explain(bench, "ranks")
    assert [r["rank"] for r in answer["cases"][0]["ranks"]] == [0, 1, 2, 3]
    leading = answer["findings"][0]
    assert (leading["kind"], leading["rank"]) == ("straggler", 2)
    assert "waiting for data" in leading["message"]


def test_even_ranks_have_no_straggler_and_a_lost_one_is_named(bench):
    for number in range(2):
        rank(None, 1).write(bench.folder / "ranks" / f"rank-{number}.json")
    answer = explain(bench, "ranks")
    assert len(answer["cases"][0]["ranks"]) == 2 and "straggler" not in kinds(answer["findings"])
    (bench.folder / "ranks" / "x.pt.trace.json").touch()
    assert_refused(bench("explain", "ranks"), "x.pt.trace.json", "empty")


def test_a_rank_that_was_recorded_in_another_way_or_not_at_all_is_no_straggler(bench):
    for number in range(3):
        trace = rank(number, 1)
        trace.head["distributedInfo"]["world_size"] = 4
        if number == 1:
            trace.events = [event for event in trace.events if event["cat"] != "kernel"]
        trace.write(bench.folder / "ranks" / f"{number}.json")
    answer = explain(bench, "ranks")
    lost, missing, odd = answer["cases"][0]["warnings"]
    assert "have no kernel" in lost and "has 4 ranks" in missing and "rank 1 is left out" in odd
    assert "straggler" not in kinds(answer["findings"])


def test_an_empty_last_step_is_pointed_out_alone_and_in_a_comparison(bench):
    trace = Trace().steps(2, starved)
    trace.write(bench.folder / "whole.json")
    trace.spend(0.03, "ProfilerStep#2")
    trace.write(bench.folder / "ended.json")
    answer = explain(bench, "whole.json", "ended.json")
    whole, [ended] = (case["warnings"] for case in answer["cases"])
    assert not whole and "a step takes about 10.0 ms" in ended
    assert "cannot be compared" in answer["notes"][0]


@pytest.mark.parametrize("place", [1, 3])
def test_a_pause_counts_in_whichever_step_it_falls(bench, place):
    pauses = iter([40 * (step == place) for step in range(4)])
    _, findings = explained(bench, lambda t: (t.launch(10), t.spend(9.9 + next(pauses))), steps=4)
    assert kinds(findings) == ["host_bound"]
    assert findings[0]["share"] == pytest.approx(0.5, abs=0.01)


def test_the_device_that_did_the_work_is_the_one_named(bench):
    trace = Trace().steps(2, starved)
    trace.head["deviceProperties"].append({"id": 1, "name": "Display adapter"})
    [case] = explain(bench, trace.write(bench.folder / "t.json"))["cases"]
    assert case["device"]["name"] == "Made-up GPU"


def test_two_traces_say_what_moved_and_that_it_is_no_verdict(bench):
    Trace().steps(50, starved).write(bench.folder / "slow.json")
    Trace().steps(50, lambda t: starved(t, 0.1)).write(bench.folder / "fast.json")
    text = " ".join(bench("explain", "slow.json", "fast.json").stdout.split())
    assert "From slow.json to fast.json" in text and "profiler: 9.97 ms -> 4.07 ms" in text
    assert "phase data: 6.00 ms ->" in text and "waiting for the loader: 5.90 ms" in text
    assert "no verdict" in text


SAVED = {
    "gzipped": lambda t: gzip.compress(t.text().encode()),
    "with a byte-order mark and CRLF": lambda t: t.text().replace("\n", "\r\n").encode("utf-8-sig"),
    "a bare list, backwards": lambda t: json.dumps(t.events[::-1]).encode(),
    "with old categories": lambda t: t.text(old=True).encode(),
    "with what Kineto leaves unescaped": lambda t: (
        t.text()
        .encode()
        .replace(b'"bytes"', b'"GB/s": inf, "a": -nan, "b": N/A, "c": "C:\\users\t\xff", "bytes"')
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_trace_as_it_is_really_saved_gives_the_same_answer(bench, form):
    trace = Trace().steps(400, starved)  # longer than the reader's buffer
    clean = explain(bench, trace.write(bench.folder / "t.json").name)
    (bench.folder / "t.json").write_bytes(SAVED[form](trace))
    saved = explain(bench, "t.json")
    for answer in (clean, saved):
        answer["cases"][0]["device"].pop("name", None)
    assert saved == clean


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: gzip.compress(text)[:900], "cut short"),
        (lambda text: text.replace(b"},", b"}}},", 1), "stops being JSON"),
        (lambda text: b'{"traceEvents": []}', "no operator and no kernel"),
        (lambda text: b'{"traceEvents": ' + b"[" * 10**6, "nest"),
    ],
)
def test_a_spoilt_trace_is_refused_with_its_cause(bench, spoil, words):
    (bench.folder / "t.json").write_bytes(spoil(Trace().steps(50, starved).text().encode()))
    assert_refused(bench("explain", "t.json"), "t.json", words)


def test_a_trace_past_the_limit_is_refused_unread(bench):
    with Trace().steps(1, starved).write(bench.folder / "t.json").open("r+") as file:
        file.truncate(9 * 2**30)
    assert_refused(bench("explain", "t.json"), "8.00 GiB")


def test_a_trace_without_steps_has_no_step_time(bench):
    trace = Trace()
    starved(trace)
    [case] = explain(bench, trace.write(bench.folder / "t.json"))["cases"]
    assert case["seconds"] is None and "no step marks" in case["message"]


def test_compare_and_history_name_what_they_are_given(bench):
    Trace().steps(1, starved).write(bench.folder / "traces" / "t.json.gz")
    for path in ("traces", "traces/t.json.gz"):
        assert_refused(bench("compare", path, path), "trace", f"bench explain {path}")
        assert_refused(bench("history", path), "trace", "bench explain")
    for tool, key in [("nvbench", "devices"), ("pytest-benchmark", "machine_info")]:
        (bench.folder / "r.json").write_text(json.dumps({key: [], "benchmarks": [{"name": "a"}]}))
        assert_refused(bench("compare", "r.json", "r.json"), f"written by {tool}")


def test_the_report_draws_a_timeline_and_keeps_a_kernels_name_as_text(bench):
    trace = Trace().steps(5, lambda t: (starved(t), t.launch(1, operator="a::<script>")))
    trace.write(bench.folder / "t.json")
    assert bench("report", "t.json", "--out", "t.html").returncode == 0
    page = (bench.folder / "t.html").read_text()
    assert "Timeline, for t.json" in page and "Why the device is idle" in page
    assert "a::&lt;script&gt;" in page and "<script>" not in page and "data_stall" in page


def test_a_trace_that_pytorch_writes_on_a_cpu(bench):
    job = [sys.executable, ROOT / "ci/offline/job.py", "cpu", bench.folder / "t.json.gz"]
    subprocess.run(job, check=True)
    [case] = explain(bench, "t.json.gz")["cases"]
    assert case["traced_steps"] == 2 and case["device"] is None
    assert {"data", "forward", "backward", "optimizer"} <= set(milliseconds(case["phases"]))
    assert ("backward", "aten::convolution_backward", 2) in [
        (row["phase"], row["name"], row["calls"]) for row in case["operators"]
    ]
