"""Follows torch.distributed: which rank this is, which ports it uses, and when it waits."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable

import torch
import torch.distributed as dist

from trainbench.agent.distributed import coordinator
from trainbench.agent.distributed.waits import WAITS
from trainbench.profiler.operators.phases import is_in_backward
from trainbench.runtime import dynamo
from trainbench.runtime.config import config

# From PyTorch 2.8, NCCL runs these on the caller's stream, and returns no `Work` to wait for.
COLLECTIVES = (
    "all_gather",
    "all_gather_coalesced",
    "all_gather_into_tensor",
    "all_reduce",
    "all_reduce_coalesced",
    "all_to_all",
    "all_to_all_single",
    "barrier",
    "broadcast",
    "gather",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_tensor",
    "scatter",
)


def hook(join: Callable[[int, int], None]) -> None:
    if not dist.is_available() or not config().coordinator:
        return
    _give_the_launch_its_own_ports()
    _time_the_end_of_backward()
    _time_synchronous_collectives()
    groups: Any = dist.distributed_c10d
    update = groups._update_default_pg

    def update_and_join(group: Any) -> None:
        update(group)
        if group is not None and group.size() > 1 and not coordinator.CoordinatorClient.joined:
            join(group.rank(), group.size())
            _time_waits()

    groups._update_default_pg = update_and_join


def _port_from_bench(verb: str, port: int) -> int:
    with coordinator.connect_to_bench() as connection, connection.makefile() as answers:
        connection.sendall(f"{verb} {port}\n".encode())
        return int(answers.readline().split()[1])


def _give_the_launch_its_own_ports() -> None:
    """Two sides are live at once, and both may name port 29500."""
    kind: Any = torch._C._distributed_c10d.TCPStore
    construct = kind.__init__

    def construct_elsewhere(store: Any, *args: Any, **kwargs: Any) -> None:
        kwargs.update(zip(("host_name", "port"), args))
        host, port = kwargs.pop("host_name"), kwargs.pop("port")
        chosen = not port or kwargs.get("master_listen_fd") is not None
        own_port = port if chosen else _port_from_bench("port", port)
        construct(store, host, own_port, *args[2:], **kwargs)
        if chosen:
            _port_from_bench("keep", store.port)

    kind.__init__ = construct_elsewhere


def _time_synchronous_collectives() -> None:
    """This cannot wait for a group. The script may import these by name, and Dynamo knows them by
    what they are when it is imported."""
    untraced = dynamo.untraced(_wait_in)

    def timed_if_synchronous(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def collective(*args: Any, **kwargs: Any) -> Any:
            if coordinator.has_others() and not kwargs.get("async_op"):
                return untraced(original, *args, **kwargs)
            return original(*args, **kwargs)

        return collective

    for name in COLLECTIVES:
        if original := getattr(dist.distributed_c10d, name, None):
            timed = timed_if_synchronous(original)
            setattr(dist.distributed_c10d, name, timed)
            setattr(dist, name, timed)


def _wait_in(collective: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with WAITS.collective():
        return collective(*args, **kwargs)


def _time_waits() -> None:
    for owner, name in ((dist.distributed_c10d.Work, "wait"), (dist, "_broadcast_coalesced")):
        setattr(owner, name, _timed(getattr(owner, name)))


def _timed(original: Callable[..., Any]) -> Callable[..., Any]:
    def timed(*args: Any, **kwargs: Any) -> Any:
        return _wait_in(original, *args, **kwargs)

    return timed


def _time_the_end_of_backward() -> None:
    backward = torch.autograd.backward
    untraced = dynamo.untraced(_backward_and_its_end)

    @functools.wraps(backward)
    def timed_backward(*args: Any, **kwargs: Any) -> Any:
        if coordinator.has_others():
            return untraced(backward, *args, **kwargs)
        return backward(*args, **kwargs)

    torch.autograd.backward = timed_backward


def _backward_and_its_end(
    backward: Callable[..., Any], tensors: Any, *args: Any, **kwargs: Any
) -> Any:
    """DDP waits for its gradients in C++, in a callback at the end of the backward pass. A callback
    that is queued before any other tells when those begin."""
    root = tensors[0] if isinstance(tensors, (list, tuple)) and tensors else tensors
    node = getattr(root, "grad_fn", None)
    if node is None or is_in_backward():
        return backward(tensors, *args, **kwargs)
    engine: Any = torch.autograd.Variable._execution_engine
    with contextlib.ExitStack() as ending:

        def queue_first(_: object) -> None:
            engine.queue_callback(lambda: ending.enter_context(WAITS.collective()))

        ending.callback(node.register_prehook(queue_first).remove)
        return backward(tensors, *args, **kwargs)
