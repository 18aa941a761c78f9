"""NCCL and cuDNN, with stand-ins that keep the rules of PyTorch's own code."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
from fake_time import FakeTime

from trainbench.agent.distributed import nccl
from trainbench.runtime import device

HOUR = 3600


class Nccl:
    """A collective keeps the timeout that it began with, and the watchdog checks that first."""

    def __init__(self, time):
        self.options = SimpleNamespace(_timeout=timedelta(minutes=10))
        self._device_types = [torch.device("cuda")]
        self._time, self._deadlines = time, []

    def _get_backend(self, _):
        return self

    def all_reduce(self):
        self._deadlines.append(self._time.now + self.options._timeout.total_seconds())

    def run_for(self, seconds):
        self._time.sleep(seconds)
        if seconds >= 1:
            self._deadlines.clear()

    def aborts_after_a_pause(self, seconds):
        self._time.sleep(seconds)
        return any(deadline < self._time.now for deadline in self._deadlines)


@pytest.fixture
def clock():
    return FakeTime()


@pytest.fixture
def group(monkeypatch, clock):
    group = Nccl(clock)
    monkeypatch.setattr(dist, "is_nccl_available", lambda: True)
    monkeypatch.setattr(dist, "ProcessGroupNCCL", Nccl, raising=False)
    monkeypatch.setitem(dist.distributed_c10d._world.pg_map, group, None)
    monkeypatch.setattr(nccl, "time", SimpleNamespace(sleep=group.run_for))
    return group


def test_an_unprepared_rank_would_abort(group):
    group.all_reduce()
    assert group.aborts_after_a_pause(HOUR)


def test_a_rank_that_is_paused_just_after_a_collective_does_not_abort(group):
    for turn in range(4):
        if turn == 2:  # TorchTitan shortens its timeouts once it has warmed up.
            group.options._timeout = timedelta(seconds=100)
        group.all_reduce()
        nccl.lift_timeouts(lambda: None)
        assert not group.aborts_after_a_pause(HOUR)


def test_only_the_first_pause_waits_for_the_watchdog(group, clock):
    nccl.lift_timeouts(lambda: None)
    before = clock.now
    nccl.lift_timeouts(pytest.fail)
    assert clock.now == before


def test_a_cudnn_that_pytorch_rejects_is_still_named_in_the_handshake(monkeypatch):
    def rejects():
        raise RuntimeError("cuDNN version incompatibility")

    library = SimpleNamespace(getVersionInt=lambda: 90100)
    monkeypatch.setattr(torch._C, "_cudnn", library, raising=False)
    monkeypatch.setattr(torch.backends.cudnn.m, "version", rejects)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(name="card"))
    assert (
        device.handshake(torch.device("cuda", 0), "script", [])["environment"]["cudnn"] == "90100"
    )
