"""Jobs with two ranks, on loopback."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import processes_in

SCRIPT = Path(__file__).parent / "scripts" / "ranks.py"
TORCHRUN = f"{sys.executable} -m torch.distributed.run"
FORKED = f"{sys.executable} ranks.py"  # on one fixed port
BRIEFLY = ["--scale", "smoke", "--steps", 6, "--threshold", "10%"]


@pytest.fixture
def project(bench):
    shutil.copy(SCRIPT, bench.folder)
    bench.env["GLOO_SOCKET_IFNAME"] = "lo"
    yield bench
    assert not processes_in(bench.folder)


def test_the_rank_that_waits_for_data_is_named_and_not_the_one_that_waits_for_it(project):
    command = f"{TORCHRUN} --nproc-per-node 2 ranks.py late"
    finished = project("explain", "--script", command, "--steps", 6, "--json")
    answer = json.loads(finished.stdout)
    leading, [case] = answer["findings"][0], answer["cases"]
    assert (leading["kind"], leading["rank"]) == ("straggler", 1)
    assert "waiting for data" in leading["message"]
    waits = [rank["communication_seconds"] for rank in case["ranks"]]
    assert waits[0] > waits[1] + 0.05 and case["samples"] == 40


def test_more_work_on_one_rank_fails_the_gate_and_two_sides_share_no_port(project):
    old = f"{FORKED} like_nccl"  # The straggler must be named although no `Work` is waited for.
    run = project.run("--script", f"{old} more late", "--against-script", old, *BRIEFLY)
    assert run.exit == 1, run.out + run.err
    [flops] = run.verdicts("flops").values()
    assert flops["ratio"] == pytest.approx(1.15)
    [finding] = run.findings()
    assert any("rank 1 holds the others up" in line for line in finding["cause"])


def test_two_nodes_give_one_record(project):
    node = f"{TORCHRUN} --nnodes 2 --nproc-per-node 1 --master-addr 127.0.0.1 --node-rank"
    (project.folder / "nodes.sh").write_text(f"{node} 1 ranks.py &\n{node} 0 ranks.py\nwait\n")
    run = project.run("--script", "sh nodes.sh", "--no-baseline", *BRIEFLY)
    [case] = run.cases.values()
    assert run.exit == 0 and [rank["rank"] for rank in case["ranks"]] == [0, 1]


def test_a_rank_that_dies_is_named(project):
    run = project.run("--script", f"{FORKED} dies", "--no-baseline", *BRIEFLY)
    [case] = run.cases.values()
    assert (run.exit, case["status"]) == (3, "error") and "rank 1 of 2 died" in case["message"]


def test_a_rank_that_hangs_is_named_with_its_line(project):
    finished = project("explain", "--script", f"{FORKED} hangs", "--timeout", "8s")
    line = next(i for i, text in enumerate(SCRIPT.read_text().split("\n"), 1) if "# hangs" in text)
    said = " ".join((finished.stdout + finished.stderr).split())
    assert "rank 1" in said and f"ranks.py:{line}" in said
