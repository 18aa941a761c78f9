"""Connects a rank to the coordinator in `bench`, whose header lists the messages."""

from __future__ import annotations

import contextlib
import io
import json
import os
import queue
import socket
import threading

from trainbench.agent.distributed.node_agent import boot_id
from trainbench.agent.distributed.waits import WAITS
from trainbench.profiler.sampler import frame_of, place_of
from trainbench.runtime import cores
from trainbench.runtime.channel import Channel, Message
from trainbench.runtime.config import config
from trainbench.runtime.loaded import LoadedFiles


def connect_to_bench() -> socket.socket:
    host, port, token = (config().coordinator or "").split(" ")
    line = socket.create_connection((host, int(port)))
    line.settimeout(None)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    line.sendall(f"hello {token}\n".encode())
    return line


class CoordinatorClient(Channel):
    """A thread listens, so that a rank that hangs still says where, and still ends with bench."""

    joined: CoordinatorClient | None = None

    def __init__(self, rank: int, size: int, loaded: LoadedFiles) -> None:
        line = connect_to_bench()
        self._descriptors = (os.dup(line.fileno()), line.detach())
        super().__init__(*self._descriptors, loaded)
        self.rank, self.size = rank, size
        self._thread = threading.get_ident()
        self._asked: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._votes: queue.SimpleQueue[bool] = queue.SimpleQueue()
        affinity = hash(frozenset(os.sched_getaffinity(0)))
        self.send(f"rank {rank} {size} {boot_id()}:{affinity}")
        threading.Thread(target=self._listen, daemon=True).start()
        os.register_at_fork(after_in_child=self._close_in_child)
        CoordinatorClient.joined = self

    def receive(self) -> Message:
        return self._asked.get()

    def vote(self, yes: bool) -> bool:
        self.send(f"vote {yes:d}")
        return self._votes.get()

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            # Unbuffered, because a buffer's lock would still be held when the script exits.
            for line in io.FileIO(self._descriptors[0], closefd=False):
                self._handle(line.decode())
        os._exit(0)

    def _handle(self, line: str) -> None:
        verb, _, rest = line.strip().partition(" ")
        if verb == "vote":
            self._votes.put(rest != "0")
        elif verb == "team":
            cores.ranks_sharing = int(rest)
        elif verb == "where":
            name, where, _ = place_of(frame_of(self._thread))
            self.send(f"at {WAITS.inside:d} in {name}" + (where and f" at {where}"))
        else:
            self._asked.put(json.loads(line))

    def _close_in_child(self) -> None:
        """A forked loader must not keep the socket open once its rank has died."""
        if CoordinatorClient.joined is self:
            CoordinatorClient.joined, cores.ranks_sharing = None, 1
            with open(os.devnull, "r+b") as nothing:
                for descriptor in self._descriptors:
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)


def has_others() -> bool:
    return CoordinatorClient.joined is not None and CoordinatorClient.joined.size > 1


def any_rank(yes: bool) -> bool:
    """Ranks must change what they do at the same step, so every one asks this at the same step."""
    return CoordinatorClient.joined.vote(yes) if CoordinatorClient.joined and has_others() else yes


def rank_entry(seconds: float, waited: float, **more: object) -> Message:
    """Returns the part of a reply that gives this rank's times for one step."""
    if not (CoordinatorClient.joined and has_others()):
        return {}
    times = {"seconds": seconds, "communication_seconds": min(waited, seconds)}
    return {"ranks": [{"rank": CoordinatorClient.joined.rank, **times, **more}]}
