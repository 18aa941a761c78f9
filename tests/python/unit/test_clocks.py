"""Each clock gives every step its time, even when the work runs behind the script."""

import runpy
import sys
from types import SimpleNamespace

import pytest
from fake_time import FakeTime

from trainbench.agent.clocks import host
from trainbench.agent.clocks.coverage import coverage, is_enough


class Device:
    """Does queued work in order, while the host goes on."""

    def __init__(self, time):
        self.time, self.idle_at = time, 0

    def queue(self, seconds):
        self.idle_at = max(self.idle_at, self.time.now) + seconds

    def synchronise(self, _=None):
        self.time.now = max(self.idle_at, self.time.now)

    def event_now(self, _):
        at = max(self.idle_at, self.time.now)
        return SimpleNamespace(at=at, elapsed_time=lambda later: (later.at - at) * 1e3)


@pytest.fixture
def time(monkeypatch):
    monkeypatch.setattr(host, "perf_counter", fake := FakeTime())
    return fake


@pytest.fixture
def device(time):
    return Device(time)


@pytest.fixture
def device_clock(monkeypatch, device):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "trainbench.runtime.device", device)
    return runpy.run_path(host.__file__.replace("host.py", "device.py"))["DeviceClock"](None)


@pytest.fixture
def jax_clock(monkeypatch, device):
    array = SimpleNamespace(is_deleted=lambda: False, block_until_ready=device.synchronise)
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(live_arrays=lambda: [array]))
    return runpy.run_path(host.__file__.replace("host.py", "xla.py"))["JaxClock"]()


def take_steps(clock, device, on_host, on_device):
    for seconds in on_device:
        device.time.sleep(on_host)
        device.queue(seconds)
        clock.end_step()


def test_a_step_that_is_left_out_is_charged_to_no_other(time):
    clock = host.HostClock()
    time.sleep(1)
    assert clock.end_step() == 1
    time.sleep(50)
    clock.leave_out_step()
    time.sleep(2)
    assert clock.end_step() == 2
    assert (clock.stop(at_end_of_step=True), clock.elapsed()) == ([1, 2], 53)


def test_a_step_takes_the_devices_time_and_the_host_never_waits(device_clock, device):
    take_steps(device_clock, device, on_host=1, on_device=[10, 10, 30, 10])
    assert device_clock.elapsed() == 4
    assert device_clock.stop(at_end_of_step=True) == [10, 10, 30, 10]


def test_a_slow_first_step_on_a_device_is_not_hidden(device_clock, device):
    take_steps(device_clock, device, on_host=1, on_device=[40, 10, 10])
    assert device_clock.stop(at_end_of_step=True) == [40, 10, 10]


def test_the_device_time_of_a_step_that_is_left_out_is_dropped(device_clock, device):
    device.queue(99)
    device_clock.leave_out_step()
    take_steps(device_clock, device, on_host=1, on_device=[10, 10])
    assert device_clock.stop(at_end_of_step=True) == [10, 10]


def test_a_wait_for_jax_is_shared_among_the_steps_that_queued_the_work(jax_clock, device):
    take_steps(jax_clock, device, on_host=0, on_device=[4, 8, 12])
    assert jax_clock.stop(at_end_of_step=True) == [8, 8, 8]


def test_jax_steps_that_nothing_waited_for_count_like_the_earlier_ones(jax_clock, device):
    take_steps(jax_clock, device, on_host=0, on_device=[5] * 10)
    device.queue(1000)  # The script saves its model before it ends.
    assert jax_clock.stop(at_end_of_step=False) == [5] * 10


def test_coverage_numbers_the_steps_from_two_and_names_the_slowest():
    covered = coverage([1, 9, 2], ended=False)
    assert (covered["first"], covered["last"], covered["median_seconds"]) == (2, 4, 2)
    assert covered["slowest"][0] == {"step": 3, "seconds": 9}


def test_only_a_job_that_does_not_train_gets_percentiles():
    times = list(range(1, 101))
    assert coverage(times, False)["percentiles"] == {}
    assert coverage(times, False, trains=False)["percentiles"] == {"p50": 50, "p90": 90, "p99": 99}


@pytest.mark.parametrize(("step", "wanted", "last"), [(0.01, 0, 100), (1.5, 0, 10), (60, 7, 7)])
def test_a_profile_ends_at_the_last_round_number_of_steps_that_fits(step, wanted, last):
    assert next(n for n in range(1, 200) if is_enough(n, n * step, wanted)) == last
