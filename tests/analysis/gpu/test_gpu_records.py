"""`bench` reads, judges and explains what real GPUs recorded. README.md describes the files."""

import json
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
GLOW, INPUT_SIZE = HERE / "glow-nightly.json", HERE / "input_size-nightly.json"
INTERRUPTED = HERE / "glow-interrupted.json"


def compare(bench, old, new):
    finished = bench("compare", old, new, "--json")
    verdicts = json.loads(finished.stdout)["verdicts"]
    return finished.returncode, {v["id"]: v for v in verdicts if v["metric"] == "time"}


def explain(bench, path):
    finished = bench("explain", path, "--json")
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


@pytest.mark.parametrize("path", [GLOW, INPUT_SIZE, INTERRUPTED], ids=lambda path: path.stem)
def test_a_record_names_its_card_and_commit_and_no_absolute_path(path):
    text = path.read_text()
    for origin in json.loads(text)["origins"].values():
        assert origin["environment"]["gpu"] == "NVIDIA H200" and len(origin["commit"]) == 40
    assert not re.findall(r'[" ]~?/\w[^"]*', text)


@pytest.mark.parametrize(("path", "cases"), [(GLOW, 2), (INPUT_SIZE, 3)], ids=["glow", "sizes"])
def test_a_baseline_passes_against_itself(bench, path, cases):
    status, verdicts = compare(bench, path, path)
    assert status == 0
    assert [verdict["ratio"] for verdict in verdicts.values()] == pytest.approx([1] * cases)


def test_a_slowdown_planted_in_the_stored_times_fails_only_its_own_case(bench):
    record = json.loads(INPUT_SIZE.read_text())
    [case] = [case for case in record["cases"] if case["id"] == "input_size/size=128"]
    case["launches"] = [[1.2 * seconds for seconds in launch] for launch in case["launches"]]
    case |= {name: 1.2 * case[name] for name in ("seconds", "low", "high")}
    (bench.folder / "slower.json").write_text(json.dumps(record))
    status, verdicts = compare(bench, INPUT_SIZE, "slower.json")
    assert status == 1
    assert [id_ for id_, v in verdicts.items() if v["verdict"] == "regressed"] == [case["id"]]
    assert verdicts[case["id"]]["ratio"] == pytest.approx(1.2)


def test_an_enlarged_input_is_found_and_the_kernels_are_named(bench):
    explained = explain(bench, INPUT_SIZE)
    enlarged = {f["id"] for f in explained["findings"] if f["kind"] == "upscaled_input"}
    assert enlarged == {"input_size/size=64", "input_size/size=128"}
    for case in explained["cases"]:
        assert case["device"]["name"] == "NVIDIA H200"
        assert "cudnn::bn_bw_1C11_kernel_new" in [k["name"] for k in case["device"]["kernels"]]


def test_a_report_shows_the_card_and_the_cases(bench):
    assert bench("report", INPUT_SIZE, "--out", "report.html").returncode == 0
    page = (bench.folder / "report.html").read_text()
    assert "NVIDIA H200" in page and "size=128" in page


def test_an_interrupted_run_neither_passes_nor_becomes_a_baseline(bench):
    assert bench("compare", GLOW, INTERRUPTED).returncode == 3
    refused = bench("baseline", "save", INTERRUPTED)
    assert refused.returncode == 2 and "unfinished" in refused.stderr


def test_the_trace_of_a_cuda_graph_gives_its_card_and_kernels_and_a_busy_device(bench):
    explained = explain(bench, HERE / "graph-trace.json.gz")
    [case] = explained["cases"]
    device = case["device"]
    assert case["traced_steps"] == 3 and device["name"] == "NVIDIA H100 80GB HBM3"
    assert device["busy_share"] > 0.9 and device["bytes_to_device"] == 0
    names = {kernel["name"] for kernel in device["kernels"]}
    assert {"reduce_kernel<sum_functor>", "vectorized_layer_norm_kernel"} <= names
    assert "host_bound" not in [finding["kind"] for finding in explained["findings"]]


def test_attention_on_its_math_backend_leads_and_the_device_sets_the_pace(bench):
    """The job's own clock gave 18.25 ms a step, and 10.4 ms with a fused kernel."""
    explained = explain(bench, HERE / "math-attention-trace.json.gz")
    assert explained["cases"][0]["seconds"] == pytest.approx(0.01825, rel=0.03)
    leading = explained["findings"][0]
    assert leading["kind"] == "unfused_attention" and "math backend" in leading["message"]
    assert leading["share"] == pytest.approx(1 - 10.4 / 18.25, rel=1 / 3)


def test_autotuning_for_a_new_size_is_not_taken_for_a_slow_host(bench):
    findings = explain(bench, HERE / "autotuning-trace.json.gz")["findings"]
    assert [finding["kind"] for finding in findings] == ["new_shapes"]
