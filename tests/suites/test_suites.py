"""The real worker and the real suites."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, Bench, assert_refused

pytestmark = pytest.mark.xdist_group("smoke")  # so that one process makes the fixture
COMPARE_PY = Path("/usr/share/benchmark/compare.py")
FROM_STRUCTURE = {"host_reads", "upscaled_input", "repeated_batches", "mixed_layout"}


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """Every suite, gated on the counts that the project commits."""
    bench = Bench(tmp_path_factory.mktemp("smoke"))
    shutil.copytree(ROOT / "baselines" / "counts-cpu", bench.folder / "baselines" / "counts-cpu")
    run = bench.run("--all", "--scale", "smoke", "--device", "cpu")
    run.bench = bench
    return run


def kinds(run, id_):
    return [finding["kind"] for finding in run.record["findings"] if finding["id"] == id_]


def planted(bench, fault, *arguments):
    worker = f"PLANT={fault} {BUILD / 'test-worker'}"
    return bench.run(
        "--suite", "planted", "--scale", "smoke", "--device", "cpu", "--worker", worker, *arguments
    )


def test_every_suite_runs_passes_its_checks_and_keeps_its_committed_counts(smoke):
    assert smoke.exit == 0, smoke.out
    assert len(smoke.record["suites"]) == 11
    ran = {id_ for id_, case in smoke.cases.items() if case["status"] == "ok"}
    assert all(smoke.cases[id_]["checks"] for id_ in ran)
    assert all(case["message"] for id_, case in smoke.cases.items() if id_ not in ran)
    if smoke.record["environment"]["libtorch"] == "2.10.0":
        for metric in ("ops", "flops", "host_reads"):
            held = {id_ for id_, v in smoke.verdicts(metric).items() if v["verdict"] == "unchanged"}
            assert held == ran, "save the new counts; docs/contributing.md says how"


def test_a_record_names_no_host_or_home(smoke):
    text = smoke.path.read_text()
    assert f'"{os.uname().nodename}"' not in text and f"{Path.home()}/" not in text


def test_the_aliased_loader_is_invalid_with_no_ratio_and_says_what_it_saw(smoke):
    case = smoke.cases["data_loading/source=aliased/part=step"]
    assert (case["status"], case["seconds"]) == ("invalid", None)
    assert "saw 4 distinct batches" in smoke.text
    assert not [c for c in smoke.record["contrasts"] if "aliased" in c["case"]]


def test_the_table_labels_bad_cases_backward_only_rates_and_reported_figures(smoke):
    for words in ("deliberately bad", "images/s (backward only)", "A100", "the same kernel"):
        assert words in smoke.text


def test_findings_that_rest_on_structure_go_to_the_slow_cases_alone(smoke):
    def expected(id_):
        if "conv=looped" in id_ or "conv=frozen" in id_:
            return {"host_reads"}
        if "size=64" in id_ or "size=128" in id_:
            return {"upscaled_input"}
        if "aliased" in id_:
            return {"repeated_batches"}
        mixed = ("input=contiguous" in id_) != ("weights=contiguous" in id_)
        return {"mixed_layout"} if id_.startswith("memory_format") and mixed else set()

    for id_ in smoke.cases:
        assert set(kinds(smoke, id_)) & FROM_STRUCTURE == expected(id_), id_
        assert "op_loop" not in kinds(smoke, id_) or "impl=loop" in id_, id_


@pytest.mark.parametrize(
    ("suite", "scale", "case", "kind"),
    [
        ("grouped_conv", "smoke", "impl=loop/groups=32", "op_loop"),
        ("validation", "quick", "every_step", "evaluation_in_step"),
    ],
)
def test_a_gross_slowdown_leads_the_findings(bench, suite, scale, case, kind):
    run = bench.run(
        "--suite",
        suite,
        "--scale",
        scale,
        "--filter",
        case,
        "--device",
        "cpu",
        "--threads",
        "1",
    )
    assert run.record["findings"][0]["kind"] == kind
    assert f"{kind}: " in run.out


def test_each_framework_reaches_libtorchs_losses_or_says_how_to_install_it(bench):
    words = ["--suite", "frameworks", "--scale", "smoke", "--axis", "work=resnet9", "--no-baseline"]
    [case] = bench.run(*words, "--axis", "framework=jax").cases.values()
    assert case["status"] == "skipped" and "pip install" in case["message"]
    bench.env["TRAINBENCH_PYTHON"] = sys.executable
    run = bench.run(*words, "--axis", "framework=lightning,accelerate,jax")
    assert [case["checks"][0]["passed"] for case in run.cases.values()] == [True] * 3, run.out


@pytest.mark.parametrize(
    ("right", "wrong", "passes"),
    [
        ("", "", True),
        ("fused=fused, **settings", 'fused=fused, **settings | {"momentum": 0.7}', False),
    ],
)
def test_a_rival_with_another_momentum_fails_its_check(bench, right, wrong, passes):
    rivals = shutil.copytree(ROOT / "suites" / "rivals", bench.folder / "rivals")
    recipe = rivals / "recipe.py"
    recipe.write_text(recipe.read_text().replace(right, wrong))
    python = bench.folder / "python"
    python.write_text(f'#!/bin/sh\nshift\nexec {sys.executable} {rivals}/main.py "$@"\n')
    python.chmod(0o755)
    bench.env["TRAINBENCH_PYTHON"] = str(python)
    works = "work=fast_cifar,vqvae,glow" if passes else "work=fast_cifar"
    axes = ["--axis", works, "--axis", "framework=tuned_eager"]
    run = bench.run("--suite", "frameworks", "--scale", "smoke", *axes, "--no-baseline")
    assert {case["checks"][0]["passed"] for case in run.cases.values()} == {passes}, run.out


def test_a_baseline_of_a_suites_earlier_version_is_not_misread(smoke):
    suites = json.loads(smoke.bench("list", "--json").stdout)["suites"]
    versions = {suite["name"]: suite["version"] for suite in suites}
    assert {name for name, version in versions.items() if version == 1} == {"backends"}
    old = ROOT / "tests" / "analysis" / "gpu" / "input_size-nightly.json"
    compared = smoke.bench("compare", old, smoke.path)
    assert compared.returncode == 3 and "version" in compared.stdout


def test_explain_gives_findings_for_one_case_and_the_difference_of_two(smoke):
    one = smoke.bench("explain", smoke.path, "glow/conv=looped/batch=2").stdout
    assert "host_reads: a cure" in one and "phases: backward" in one and "matmul" in one
    two = smoke.bench("explain", smoke.path, "size=128", "size=32", "--json").stdout
    assert any("128, 128]" in line for line in json.loads(two)["difference"])
    assert_refused(smoke.bench("explain", smoke.path, "nonesuch"), "nonesuch")
    assert_refused(smoke.bench("explain", smoke.path, "glow", "size=32"), "fits 4 cases")


def test_a_trace_nests_operators_in_phases_and_says_where_it_was_cut(smoke):
    def export(pattern):
        finished = smoke.bench("export", smoke.path, "--format", "trace", "--filter", pattern)
        return json.loads(finished.stdout)["traceEvents"], finished.stderr

    events, warning = export("size=32")
    [forward] = [event for event in events if event["name"] == "forward"]
    convolutions = [event for event in events if event["name"] == "aten::conv2d"]
    assert len(convolutions) == 8 and not warning
    assert all(0 <= event["ts"] - forward["ts"] <= forward["dur"] for event in convolutions)
    events, warning = export("conv=looped")
    assert "cut here" in events[-1]["name"] and "is cut" in warning


def test_no_two_events_of_a_trace_overlap_in_part_which_perfetto_cannot_draw(smoke):
    events = json.loads(smoke.bench("export", smoke.path, "--format", "trace").stdout)[
        "traceEvents"
    ]
    spans = sorted((e["pid"], e["ts"], -e["dur"], e["name"]) for e in events if e["ph"] == "X")
    assert "aten::convolution" in {name for *_, name in spans}  # as only Python's profile calls it
    open_until = {}
    for case, start, negated_length, name in spans:
        ends = [end for end in open_until.get(case, []) if end > start]
        assert all(start - negated_length <= end for end in ends), (case, start, name)
        open_until[case] = [*ends, start - negated_length]


def test_a_wrong_gradient_makes_its_case_invalid(bench):
    assert planted(bench, "none").exit == 0
    run = planted(bench, "wrong_gradient")
    assert (run.exit, [case["status"] for case in run.record["cases"]]) == (1, ["invalid", "ok"])


@pytest.mark.parametrize(
    ("fault", "status"),
    [("crash", "error"), ("bad_shapes", "error"), ("huge_tensor", "out_of_memory")],
)
def test_a_failing_step_ends_its_own_case_with_no_stack_trace(bench, fault, status):
    run = planted(bench, fault)
    assert (run.exit, [case["status"] for case in run.record["cases"]]) == (3, [status, "ok"])
    assert "frame #" not in run.out


def test_one_added_item_fails_against_another_machines_baseline_and_is_named(bench):
    bench.accept(planted(bench, "none", "--machine", "theirs"))
    run = planted(bench, "item", "--machine", "ours")
    assert run.exit == 1
    assert run.rulings("host_reads") == {"suspect": "regressed", "sound": "unchanged"}
    assert "aten::item in other: 0 -> 1 calls" in run.text


def test_a_regression_arrives_with_its_phase_and_operator(bench):
    old = f"PLANT=none {BUILD / 'test-worker'}"
    run = planted(
        bench, "more_work", "--against-worker", old, "--filter", "suspect", "--threads", "1"
    )
    [verdict] = run.verdicts().values()
    assert (run.exit, verdict["verdict"]) == (1, "regressed")
    assert verdict["cause"][0].startswith("phase optimizer")
    assert verdict["cause"][1].startswith("aten::mm in optimizer: 0 -> 40 calls")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--suite", "glwo"], ["glwo", "glow"]),
        (["--suite", "glow", "--axis", "batch=0"], ["whole numbers", "'0'"]),
        (["--suite", "glow", "--device", "cuda:99"], ["cuda:99", "--device cpu"]),
        (["--suite", "glow", "--device", "gpu"], ["'gpu'", "cuda:N"]),
    ],
)
def test_what_the_worker_does_not_have_is_refused(bench, arguments, words):
    assert_refused(bench("run", *arguments), *words)


def test_cuda_never_falls_back_to_the_cpu(bench):
    bench.env["CUDA_VISIBLE_DEVICES"] = ""
    assert_refused(bench("run", "--suite", "glow", "--device", "cuda"), "GPU")


def test_list_and_doctor_describe_the_suites_and_the_machine(bench):
    assert "glow/conv=frozen/batch=16" in bench("list", "--suite", "glow").stdout
    suites = json.loads(bench("list", "--json").stdout)["suites"]
    assert all(set(suite["scales"]) == {"smoke", "quick", "nightly", "full"} for suite in suites)
    doctor = bench("doctor", "--device", "cpu", "--threads", "999").stdout
    assert "libtorch" in doctor and "999 threads share" in doctor


@pytest.mark.skipif(not COMPARE_PY.exists(), reason="needs Debian's libbenchmark-tools")
def test_by_hand_the_worker_writes_json_that_compare_py_reads(tmp_path):
    flags = ["--scale=smoke", "--benchmark_filter=glow/conv=b", "--benchmark_min_time=2x"]
    for name in ("old.json", "new.json"):
        command = [BUILD / "bench-worker", *flags, f"--benchmark_out={name}"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    compare = [sys.executable, COMPARE_PY, "-d", "diff.json", "benchmarks", "old.json", "new.json"]
    subprocess.run(compare, cwd=tmp_path, check=True, capture_output=True)
    row = json.loads((tmp_path / "diff.json").read_text())[0]
    assert row["name"] == "glow/conv=batched/batch=2/execution=eager/manual_time"
    assert row["measurements"][0]["real_time"] > 0
