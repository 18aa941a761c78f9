"""Whole runs on the simulated accelerator."""

from conftest import BUILD, assert_refused, needs_simulator

pytestmark = needs_simulator


def simulated(bench, *arguments, plant="none"):
    worker = f"PLANT={plant} {BUILD / 'simulated-worker'}"
    return bench.run("--worker", worker, "--scale", "smoke", *arguments)


def statuses(run):
    return [case["status"] for case in run.record["cases"]]


def test_every_suite_runs_and_passes_its_checks(bench):
    run = simulated(bench, "--all")
    assert run.exit == 0, run.out
    assert run.record["environment"]["device"] == "sim:0"
    ran = [case for case in run.record["cases"] if case["status"] == "ok"]
    assert len({case["key"]["suite"] for case in ran}) == 11 + 1  # and the planted one
    assert all(case["device_seconds"] > 0 and case["device_memory"] for case in ran)
    halves = [case for id_, case in run.cases.items() if "precision=mixed" in id_]
    assert halves and all(case["work"]["host_reads"] == 0 for case in halves)


def test_each_graph_matches_its_eager_twin_with_no_read_and_no_copy_from_the_host(bench):
    cases = (
        "glow/conv=(batched|autograd)|batch_size.*batch=2|validate=per_epoch/logging=deferred|"
        "time_to_accuracy/precision=mixed|work=fast_cifar/framework=libtorch|"
        "resnext50_32x4d/impl=native|input=contiguous/weights=contiguous/precision=fp32"
    )
    axes = ["--axis", "execution=graph", "--axis", "work=fast_cifar"]
    run = simulated(bench, "--all", *axes, "--filter", cases)
    assert run.exit == 0, run.out
    assert statuses(run) == ["ok"] * 10
    for id_, case in run.cases.items():
        assert case["work"]["ops"] > 0 and case["work"]["host_reads"] == 0, id_
        assert case["profile"]["device"]["bytes_to_device"] == 0, id_
        assert id_.startswith("glow") or "20 replays" in case["checks"][-1]["name"]


def test_running_out_of_device_memory_ends_one_case_only(bench):
    run = simulated(bench, "--suite", "planted", plant="huge_tensor")
    assert statuses(run) == ["out_of_memory", "ok"]
    assert "sim is out of memory" in run.text


def test_a_tensor_left_on_the_cpu_fails_its_case(bench):
    run = simulated(bench, "--suite", "planted", plant="tensor_left_on_cpu")
    assert (run.exit, statuses(run)) == (3, ["error", "ok"])
    assert "same device" in run.text


def test_a_blocking_copy_to_the_host_is_a_read(bench):
    suspect, sound = simulated(bench, "--suite", "planted", plant="copy_to_host").record["cases"]
    assert (suspect["work"]["host_reads"], sound["work"]["host_reads"]) == (1, 0)
    assert suspect["profile"]["device"]["bytes_to_host"] == 4


def test_a_device_number_that_is_not_there_is_refused(bench):
    assert_refused(simulated(bench, "--all", "--device", "sim:1"), "number 1", "finds 1")
