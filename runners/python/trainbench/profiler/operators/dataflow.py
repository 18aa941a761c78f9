"""Finds results that never reach a loss, or of which only a small part is read.

Memory is followed, and not autograd's graph, so a result that is detached and then used counts
as used. A result has until the end of the next step to be used.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

from torch import Tensor

from trainbench.profiler.operators.waste import Site, Waste

PICKS = ("aten::index", "aten::gather", "aten::index_select", "aten::masked_select")
SMALL_SHARE = 0.25
MAX_ROWS = 0.5
MAX_LINKS = 8


@dataclass(eq=False)
class Result:
    site: Site
    seconds: float
    sources: list[Result]
    values: int  # A matmul has this many outputs, and any other result has 0.
    counts: bool  # The result is part of the model's work.
    values_read: int = 0
    ignored: float = 0  # The loss leaves out this share of the rows.
    used: bool = False


def address_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class Dataflow:
    def __init__(self, waste: Waste) -> None:
        self._waste = waste
        self._latest: dict[int, Result] = {}
        self._earlier: dict[int, Result] = {}
        self._open: list[list[Result]] = [[], []]

    def made(
        self, site: Site, seconds: float, inputs: list[Tensor], outputs: list[Tensor], kind: str
    ) -> None:
        """`kind` is "matmul", "model" for the model's other operators, or empty."""
        sources = []
        for tensor in inputs:
            if source := self._source_of(tensor):
                sources.append(source)
                source.values_read += (outputs[0] if site.name in PICKS else tensor).numel()
        result = Result(site, seconds, sources, outputs[0].numel() * (kind == "matmul"), bool(kind))
        self._latest.update((address_of(tensor), result) for tensor in outputs)
        self._open[-1].append(result)

    def ignored(self, scores: Tensor, share: float) -> None:
        """Charges every operator from the loss back to the matmul that made the scores."""
        result = self._source_of(scores) if share > MAX_ROWS else None
        for _ in range(MAX_LINKS):
            if result:
                result.ignored = share
                result = None if result.values else next(iter(result.sources), None)

    def differentiated(self, losses: Iterable[Tensor]) -> None:
        waiting = [source for source in map(self._source_of, losses) if source]
        while waiting:
            result = waiting.pop()
            waiting += result.sources
            result.used, result.sources = True, []

    def end_step(self) -> None:
        self._earlier, self._latest = self._latest, {}
        self._open.append([])
        self._close(self._open.pop(0))

    def finish(self) -> None:
        for results in self._open:
            self._close(results)
        self._open = [[], []]

    def _source_of(self, tensor: Tensor) -> Result | None:
        address = address_of(tensor)
        return self._latest.get(address) or self._earlier.get(address)

    def _close(self, results: list[Result]) -> None:
        for result in results:
            result.sources = []
            if result.ignored and result.used:
                self._waste.add("discarded", result.site, result.seconds * result.ignored)
            elif not result.counts:
                continue
            elif not result.used:
                self._waste.add("unused", result.site, result.seconds)
            elif 0 < result.values_read < SMALL_SHARE * result.values:
                unread = 1 - result.values_read / result.values
                self._waste.add("discarded", result.site, result.seconds * unread)
