"""Scripts on the simulated accelerator. Their times are sleeps, and far longer than any machine's
own time for the step, so each wrong answer is gross."""

import json
import sys

import pytest
from conftest import BUILD, ROOT, needs_simulator

pytestmark = needs_simulator
JOB = ROOT / "tests" / "suite" / "simulator" / "job.py"


@pytest.fixture
def sim(bench):
    card = bench.folder / "card"
    card.touch()
    bench.env |= {"TRAINBENCH_BUILD": str(BUILD), "SIM_CARD": str(card)}
    return bench


def job(flags):
    return f"{sys.executable} {JOB} {flags}"


def explain(sim, flags):
    finished = sim("explain", "--script", job(flags), "--steps", "4", "--json")
    assert finished.returncode == 0, finished.stderr
    answer = json.loads(finished.stdout)
    return answer["cases"][0], {finding["kind"]: finding for finding in answer["findings"]}


def run(sim, flags, *arguments):
    quickly = ["--scale", "smoke", "--steps", "6"]
    return sim.run("--script", job(flags), *quickly, *arguments)


def line_of(text):
    lines = JOB.read_text().splitlines()
    return f"job.py:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def assert_overlapped(case):
    """The host sleeps for 0.16 s a step and the device works for 0.2 s. If they took turns, the
    step could not be under 0.36 s, nor the device busy for more than 56% of it."""
    assert 0.199 <= case["seconds"] < 0.35 and case["profile"]["device"]["busy_share"] > 0.6


def test_loading_that_overlaps_the_device_is_not_added_to_it(sim):
    finished = run(sim, "--load 0.16 --device 0.2")
    [case] = finished.record["cases"]
    assert finished.record["environment"]["device"] == "sim:0"
    assert_overlapped(case)


def test_each_wait_of_the_device_is_charged_to_its_cause_and_each_operator_to_its_line(sim):
    case, findings = explain(sim, "--load 0.08 --host 0.04 --device 0.02")
    assert case["seconds"] >= 0.119  # The host sleeps for this long.
    assert findings["data_stall"]["location"].endswith(line_of("DataLoader(Batches()"))
    assert {"loader", "host"} <= {idle["cause"] for idle in case["device"]["idle"]}
    backward = {row["location"] for row in case["operators"] if row["phase"] == "backward"}
    assert len({place.split("/")[-1] for place in backward} - {line_of("loss.backward()")}) == 1


def test_a_read_that_empties_the_devices_queue_is_seen(sim):
    _, findings = explain(sim, "--host 0.04 --device 0.08 --read")
    assert findings["synchronisation"]["location"].endswith(line_of("loss.item()"))


def test_a_job_that_fills_the_device_gets_a_paired_verdict_that_names_the_kernel(sim):
    old = job("--memory 0.6 --device 0.02")
    finished = run(sim, "--memory 0.6 --device 0.1", "--against-script", old)
    [verdict] = finished.verdicts().values()
    assert (finished.exit, verdict["verdict"], verdict["evidence"]) == (1, "regressed", "paired")
    assert any(line.startswith("device work: ") for line in verdict["cause"])


def test_device_work_that_a_slow_host_hides_fails_once_it_has_a_threshold(sim):
    rule = {"case": "*", "metric": "device_busy_seconds", "threshold": "20%", "reason": "a test"}
    loose = {"case": "*", "metric": "time", "threshold": "500%", "reason": "a busy machine"}
    (sim.folder / "baselines").mkdir()
    (sim.folder / "baselines/policy.json").write_text(json.dumps({"rules": [rule, loose]}))
    old = job("--host 0.06 --device 0.01")
    finished = run(sim, "--host 0.06 --device 0.03", "--against-script", old)
    assert finished.exit == 1, finished.out + finished.err
    [finding] = finished.findings()
    assert finding["metric"] == "device_busy_seconds"
    assert finding["ratio"] == pytest.approx(3, rel=0.2)


def test_a_script_too_large_for_the_device_is_said_to_be(sim):
    finished = run(sim, "--memory 1.1")
    assert finished.exit != 0 and "sim is out of memory" in finished.err + finished.out


def test_a_replayed_graph_is_a_step_and_nothing_waits_during_its_capture(sim):
    [case] = run(sim, "--device 0.05 --graph").record["cases"]
    assert case["status"] == "ok" and case["coverage"]["last"] == 7
    assert case["seconds"] >= 0.049 and case["profile"]["device"]["busy_share"] > 0.5
    losses = case["learnt"]["losses"]
    assert len(losses) == 7 and losses == sorted(set(losses), reverse=True)


def test_a_read_during_a_capture_spoils_it_even_if_its_error_is_caught(sim):
    finished = run(sim, "--graph --read")
    assert finished.exit == 3 and "a previous error during capture" in finished.text


@pytest.mark.parametrize("step", ["optimizer", "backward", "job:step"])
def test_no_hook_reads_during_a_capture_whatever_marks_the_steps(sim, step):
    finished = sim(
        "explain", "--script", job("--device 0.02 --graph"), "--steps", 6, "--step", step
    )
    assert finished.returncode == 0 and "nothing can observe" in finished.stdout, finished.stderr


def test_the_observer_does_not_wait_for_each_operator(sim):
    (sim.folder / "chain.py").write_text(f"""
import sys, time
sys.path.insert(0, {str(JOB.parent)!r})
import simulated, torch
waits, synchronize = [], torch.accelerator.synchronize
torch.accelerator.synchronize = lambda *device: waits.append(synchronize(*device))
weight = torch.ones(4).to(simulated.device).requires_grad_()
optimizer = torch.optim.SGD([weight], 0.01)
for _ in range(60):
    waits.clear()
    value = weight
    for _ in range(100):
        value = value.tanh()
    value.sum().backward()
    assert len(waits) < 10
    optimizer.step()
""")
    [case] = sim.run("--script", f"{sys.executable} chain.py", "--steps", 6).cases.values()
    assert case["status"] == "ok" and case["work"]["ops"] > 200 and case["profile"]["traced"]


def test_a_python_suite_is_timed_and_traced_on_the_device(sim):
    (sim.folder / "suite.py").write_text(f"""
import sys, time
sys.path.insert(0, {str(JOB.parent)!r})
import simulated, trainbench

def step():
    time.sleep(0.16)
    simulated.work(0.2)

trainbench.serve(trainbench.Suite("s", lambda case: trainbench.Workload(step)))
""")
    finished = sim.run("--all", "--worker", f"{sys.executable} suite.py", "--scale", "smoke")
    [case] = finished.record["cases"]
    assert_overlapped(case)
