"""A night learns each case's noise from a history of invented nights."""

import copy
import json
from datetime import date, timedelta

import pytest

USUAL = {"a": 0.02, "b": 0.04}
QUIET = [1, 1.002, 0.999, 1.001] * 5
NOISY = [1, 1.12, 0.93, 1.06, 0.9, 1.1, 1.02, 0.95, 1.08, 0.97] * 2


class Nights:
    def __init__(self, bench):
        self.bench = bench
        self.first = bench.toy(seconds=USUAL)
        bench.accept(self.first)
        (bench.folder / "history").mkdir()
        bench.env["TRAINBENCH_PYTHON"] = "true"  # Drawing the report would take most of the time.

    def invent(self, a, b=None, paired=False, days_apart=1, **environment):
        """Each list gives a case's time on each night, as a multiple of its baseline's."""
        for night, factors in enumerate(zip(a, b or a, strict=True)):
            record = copy.deepcopy(self.first.record)
            record["date"] = f"{date(2020, 1, 1) + timedelta(night * days_apart)}T02:00:00Z"
            record["environment"] |= environment
            for case, factor in zip(record["cases"], factors, strict=True):
                case |= {"replay": [[case["seconds"]] * 200]} if paired else {}
                case["seconds"] *= factor
                case["launches"] = [[case["seconds"]] * 200]
                del case["seal"]
            (self.bench.folder / "history" / f"{99 - night}.json").write_text(json.dumps(record))

    def run(self, factor, *arguments, stored=True):
        worker = self.bench.worker(seconds={kind: time * factor for kind, time in USUAL.items()})
        arguments += ("--no-replay", "--require", "stored") if stored else ()
        night = self.bench(
            "nightly", "--all", "--worker", worker, "--history", "history", "--json", *arguments
        )
        self.record = json.loads(night.stdout)
        self.verdicts = [v for v in self.record["verdicts"] if v["metric"] == "time"]
        return [verdict["verdict"] == "regressed" for verdict in self.verdicts]


@pytest.fixture
def nights(bench):
    return Nights(bench)


def test_a_noisy_case_does_not_blind_the_gate_for_a_quiet_one(nights):
    nights.invent(QUIET, NOISY)
    (nights.bench.folder / "history" / "damaged.json").write_text("{")
    assert nights.run(1.1) == [True, False]
    assert nights.verdicts[0]["reproduce"].endswith("--drift 2%")
    assert "The noise of 2 cases is learnt from earlier nights." in nights.record["notes"]
    assert nights.run(1.35) == [True, False]  # The default drift of 30% would fail both.
    assert nights.run(1.1, "--drift", "20%") == [False, False]


@pytest.mark.parametrize(
    "history", [{"a": QUIET[:9]}, {"a": QUIET, "days_apart": 0}, {"a": QUIET, "machine": "other"}]
)
def test_too_few_nights_of_this_machine_leave_the_usual_drift(nights, history):
    nights.invent(**history)
    assert nights.run(1.2) == [False, False]
    assert nights.verdicts[0]["resolution"] == pytest.approx(0.3, abs=0.01)


def test_a_real_step_a_spike_and_noise_of_long_ago_do_not_widen_the_fence(nights):
    stepped = [time * (2 if night > 12 else 1) for night, time in enumerate(QUIET * 2)]
    stepped[25] *= 3
    nights.invent(stepped, NOISY[:10] + (QUIET * 2)[:30])
    assert nights.run(1.06) == [True, True]


def test_a_creep_is_not_taken_for_noise(nights):
    """A plain fence would be 12% for the second case, which has risen by 3% every third night."""
    steady = [time * 1.01**night for night, time in enumerate(QUIET[:10])]
    stairs = [time * 1.03 ** (night // 3) for night, time in enumerate(QUIET[:10])]
    nights.invent(steady, stairs)
    assert nights.run(1.09) == [True, True]


def test_launches_that_varied_on_paired_nights_need_more_pairs_to_pass(nights):
    nights.invent(QUIET, NOISY, paired=True)
    assert nights.run(1, stored=False) == [False, False]
    assert [verdict["evidence"] for verdict in nights.verdicts] == ["paired"] * 2
    quiet, noisy = (len(case["launches"]) for case in nights.record["cases"])
    assert quiet < noisy
