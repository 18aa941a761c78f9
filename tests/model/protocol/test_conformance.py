"""The C++ and the Python worker hold the same suites, and must give the same answers."""

import sys

import pytest
from conftest import BUILD, ROOT
from conversation import Conversation

COMMANDS = [[BUILD / "conformance-worker"], [sys.executable, ROOT / "tests/workers/conformance.py"]]
pytestmark = pytest.mark.xdist_group("conformance")


def plain(value):
    """Without its empty fields, which a worker is free to leave out."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {name: plain(field) for name, field in value.items()}
    return {name: field for name, field in fields.items() if field and field != "neither"}


@pytest.fixture(scope="module")
def workers():
    with Conversation(*COMMANDS[0]) as cpp, Conversation(*COMMANDS[1]) as python:
        yield cpp, python


@pytest.fixture
def both(workers):
    """Has a conversation with each worker, and returns what they agree that it came to."""

    def agreed(talk):
        answers = []
        for worker in workers:
            assert worker.open()["status"] == "ok"
            answers.append(plain(talk(worker)))
        assert answers[0] == answers[1]
        return answers[0]

    return agreed


def sampled(worker, case, *windows):
    assert worker.ask("prepare", case)["status"] == "ok"
    replies = [worker.ask("sample", case, steps=steps) for steps in windows]
    assert worker.ask("release", case) == {"status": "ok"}
    return replies


def counters(reply):
    return {counter["name"]: counter["value"] for counter in reply["sample"]["counters"]}


def suites_of(worker):
    suites = {suite["name"]: suite for suite in worker.open()["greeting"]["suites"]}
    for suite in suites.values():
        for scale in suite["scales"].values():
            scale.setdefault("time_gated", True)  # the one field that is true when left out
    return suites


def test_they_describe_their_suites_alike(both):
    suites = both(suites_of)
    assert set(suites) == {"faults", "job", "products", "switches"}
    products = suites["products"]
    assert products["timed"] == "forward only"
    assert products["axes"][0]["labels"] == {"doubled": "deliberately wrong"}
    assert products["scales"]["smoke"]["omit"] == [{"impl": "doubled", "count": "4"}]
    assert products["contrasts"][0]["reported"] == {"text": "on a V100", "ratio": 2.5}
    assert products["contrasts"][1] == {"sweep": "count"}
    assert suites["faults"]["may_run_out_of_memory"]


def test_they_leave_the_effort_to_bench_unless_the_suite_sets_it(both):
    scales = both(suites_of)["job"]["scales"]
    assert scales["smoke"] == {"effort": "smoke", "launches": 2, "time_gated": True}
    for name in ("quick", "nightly", "full"):
        assert scales[name] == {"effort": name, "time_gated": True}


def test_they_take_the_device_and_threads_that_they_are_given(both):
    def talk(worker):
        greeting = worker.open()["greeting"]
        return [greeting["protocol"], *map(greeting["environment"].get, ["device", "threads"])]

    assert both(talk) == [1, "cpu", 1]


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_is_invalid(workers, device):
    for reply in (worker.open(device) for worker in workers):
        assert reply["status"] == "invalid" and device in reply["message"]


def test_a_suite_reads_the_data_folder_and_its_cases_know_it(both, tmp_path):
    def talk(worker):
        worker.open(data=str(tmp_path))
        case = "products/impl=batched/count=3"
        note = worker.ask("prepare", case)["prepared"]["note"]
        worker.ask("release", case)
        return [worker.send("data")["data"], note]

    summary = {"description": f"the folder {tmp_path}", "fingerprint": "1"}
    assert both(talk) == [summary, f"data: {tmp_path}"]


def test_data_that_cannot_be_read_is_invalid(both):
    def talk(worker):
        worker.open(data="nowhere")
        return worker.send("data")

    assert both(talk) == {"status": "invalid", "message": "nowhere does not exist"}


@pytest.mark.parametrize(
    ("case", "scale", "expected"),
    [
        ("products/impl=looped/count=2", "smoke", {"images": 2, "parameters": 16}),
        ("products/impl=looped/count=5", "full", {"images": 5, "parameters": 256}),
        ("job/loader=sound", "smoke", {"period": 2, "min_steps": 4, "windows": 3}),
    ],
)
def test_they_prepare_a_case_alike(both, case, scale, expected):
    def talk(worker):
        prepared = worker.ask("prepare", case, scale)["prepared"]
        worker.ask("release", case, scale)
        assert prepared.pop("setup_seconds") > 0 and prepared.pop("first_step_seconds") > 0
        return prepared

    assert both(talk).items() >= expected.items()


@pytest.mark.parametrize("impl", ["batched", "looped", "doubled"])
def test_checks_start_from_one_seed_and_end_alike(both, impl):
    reply = both(lambda worker: worker.ask("check", f"products/impl={impl}/count=2"))
    agreement, seeded = reply["checks"]
    assert agreement.get("passed", False) == (impl != "doubled")
    assert agreement.get("expected_to_fail", False) == (impl == "doubled")
    assert seeded["detail"] == "1.5410"


def test_a_failed_check_keeps_its_detail(both):
    reply = both(lambda worker: worker.ask("check", "faults/kind=wrong"))
    assert reply == {"status": "ok", "checks": [{"name": "is right", "detail": "looked at it"}]}


def test_checks_run_with_tf32_and_autotuning_off_whatever_ran_before(both):
    def talk(worker):
        sampled(worker, "switches/tf32=on/autotune=on", 1)
        return worker.ask("check", "switches/tf32=on/autotune=on")["checks"][0]["detail"]

    assert both(talk) == "deterministic"


def test_cases_that_take_turns_each_keep_their_own_switches(both):
    expected = {
        "switches/tf32=on/autotune=on": ["convolutions", "products", "autotune"],
        "switches/tf32=default/autotune=off": ["convolutions"],
        "switches/tf32=off/autotune=off": [],
    }

    def talk(worker):
        for case in expected:
            worker.ask("check", case)
            worker.ask("prepare", case)
        seen = [counters(worker.ask("sample", case, steps=1)) for case in expected]
        for case in expected:
            worker.ask("release", case)
        return [[name for name, on in switches.items() if on] for switches in seen]

    assert both(talk) == list(expected.values())


def test_a_window_is_whole_periods_and_at_least_min_steps(both):
    def talk(worker):
        return [counters(reply)["steps"] for reply in sampled(worker, "job/loader=sound", 1, 5)]

    assert both(talk) == [1 + 4, 1 + 4 + 6]


def test_a_counter_carries_its_direction_and_threshold(both):
    def talk(worker):
        sample = sampled(worker, "job/loader=sound", 4)[0]["sample"]
        assert sample.pop("seconds") > 0
        return sample

    accuracy = {"name": "accuracy", "value": 0.75, "better": "higher", "threshold": 0.02}
    assert both(talk) == {"counters": [{"name": "steps", "value": 5}, accuracy]}


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_a_counter_that_is_not_finite_makes_its_case_invalid(both, value):
    reply = both(lambda worker: sampled(worker, f"faults/kind={value}", 1)[0])
    assert reply == {"status": "invalid", "message": f"the counter loss is {value}"}


@pytest.mark.parametrize("impl", ["batched", "looped"])
def test_they_count_the_same_arithmetic_and_host_reads(both, impl):
    def talk(worker):
        work = worker.ask("profile", f"products/impl={impl}/count=2")["work"]
        return [work["flops"], work["host_reads"]]

    assert both(talk) == [2 * 2 * 4**3, 1]


@pytest.mark.parametrize(("loader", "distinct"), [("sound", 4), ("repeats", 2)])
def test_they_see_the_batches_of_an_epoch_repeat(both, loader, distinct):
    def talk(worker):
        batches = worker.ask("profile", f"job/loader={loader}")["profile"]["batches"]
        return [len(batches), len(set(batches))]

    assert both(talk) == [4, distinct]


@pytest.mark.parametrize("op", ["profile", "prepare"])
@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("faults/kind=skipped", "skipped", "not on this device"),
        ("faults/kind=broken", "error", "shapes cannot be multiplied"),
        ("faults/kind=huge", "out_of_memory", "can't allocate memory"),
        ("faults", "error", "needs a value for axis kind"),
        ("unheard_of", "error", "has no suite 'unheard_of'"),
    ],
)
def test_a_fault_is_named_alike_and_costs_only_its_case(both, op, case, status, words):
    def talk(worker):
        reply = worker.ask(op, case)
        assert words in reply["message"]
        return [reply["status"], sampled(worker, "faults/kind=sound", 1)[0]["status"]]

    assert both(talk) == [status, "ok"]


@pytest.mark.parametrize("op", ["check", "profile", "prepare"])
def test_a_case_that_another_worker_holds_is_answered_with_its_command(both, op):
    reply = both(lambda worker: worker.ask(op, "faults/kind=elsewhere"))
    assert reply == {"status": "ok", "delegate": ["sh", "other worker.sh"]}


@pytest.mark.parametrize("command", COMMANDS, ids=["cpp", "python"])
def test_a_worker_ends_when_its_requests_do(command):
    with Conversation(*command) as worker:
        worker.open()
        worker.process.stdin.close()
        assert worker.process.wait(timeout=120) == 0
