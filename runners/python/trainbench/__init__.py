"""Write a benchmark suite in Python, and run it with `bench run --worker 'python suite.py'`.

Importing this does not import PyTorch.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trainbench.agreement import close_to, same_result_across
    from trainbench.suite import (
        Case,
        Check,
        Contrast,
        Counter,
        DataSummary,
        Reported,
        Scale,
        Skipped,
        Suite,
        Workload,
    )

__all__ = [
    "Case",
    "Check",
    "Contrast",
    "Counter",
    "DataSummary",
    "Reported",
    "Scale",
    "Skipped",
    "Suite",
    "Workload",
    "close_to",
    "same_result_across",
    "serve",
]


def __getattr__(name: str) -> Any:
    """The hook imports this package into processes that are timed whole, so the API loads late."""
    if name not in __all__:
        raise AttributeError(f"module 'trainbench' has no attribute {name!r}")
    module = "agreement" if name in ("close_to", "same_result_across") else "suite"
    return getattr(importlib.import_module(f"trainbench.{module}"), name)


def serve(*suites: Suite) -> None:
    """Answers `bench` until it has finished with this process."""
    from trainbench.worker import Worker

    Worker(suites).serve()
