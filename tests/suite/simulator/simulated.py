"""Importing this makes the simulator PyTorch's accelerator, as the device "sim"."""

import ctypes
import os
import types

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_library = ctypes.CDLL(os.path.join(os.environ["TRAINBENCH_BUILD"], "libsimulator.so"))
_library.sim_capture.restype = ctypes.c_bool
_backend = types.ModuleType("torch.sim")
vars(_backend).update(
    is_available=lambda: True,
    device_count=lambda: 1,
    current_device=lambda: 0,
    manual_seed_all=lambda seed: None,
    _is_in_bad_fork=lambda: False,
    _lazy_init=lambda: None,  # without it, PyTorch takes the device for unused and never waits
)
torch._register_device_module("sim", _backend)
device = torch.device("sim", 0)


def work(seconds):
    """Launches a kernel that takes this long."""
    if Graph.captured is not None:
        Graph.captured.append(lambda: work(seconds))
    _library.sim_work(ctypes.c_int64(round(seconds * 1e6)))


class Graph(TorchDispatchMode):
    """Stands in for the C++ half of torch.cuda.CUDAGraph. A replay repeats the captured operators
    on the same tensors, with no hook or observer told."""

    captured = None

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        first = func(*args, **kwargs or {})

        def again():
            result = func(*args, **kwargs or {})
            if isinstance(first, torch.Tensor) and not func._schema.returns[0].alias_info:
                first.data.copy_(result)

        Graph.captured.append(again)
        return first


def _capture_begin(graph, *_, **__):
    Graph.captured = graph.calls = []
    graph.mode = Graph().__enter__()
    _library.sim_capture(True)


def _capture_end(graph):
    sound = _library.sim_capture(False)
    graph.mode.__exit__(None, None, None)
    Graph.captured = None
    if not sound:
        raise RuntimeError("operation failed due to a previous error during capture")


def _replay(graph):
    with torch.no_grad(), torch._C._DisableTorchDispatch():
        for call in graph.calls:
            call()


_base = torch.cuda.CUDAGraph.__base__
_base.__new__ = staticmethod(lambda kind, *_: object.__new__(kind))
_base.__init__ = lambda graph, *_: None
_base.capture_begin, _base.capture_end, _base.replay = _capture_begin, _capture_end, _replay
