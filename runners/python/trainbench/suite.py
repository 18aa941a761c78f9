"""The API that a Python suite is written in. docs/guides/suites.md has a worked example."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Collection,
    Iterable,
    Literal,
    Mapping,
    Sequence,
    SupportsFloat,
)

if TYPE_CHECKING:
    import torch

    from trainbench.runtime.channel import Message

SCALES = ("smoke", "quick", "nightly", "full")

# Values of some axes, as in {"impl": "loop", "groups": 32}. The empty pattern fits every case.
Pattern = Mapping[str, Any]


class Skipped(Exception):
    """Raise it with a reason, for a case that cannot run here."""


@dataclass(frozen=True)
class Case:
    """One value of each axis and size, at one scale, on one device."""

    values: Mapping[str, Any]
    scale: str
    device: torch.device
    data_folder: str = ""  # from --data
    suite: Suite | None = field(default=None, repr=False, compare=False)

    def __getitem__(self, axis: str) -> Any:
        return self.values[axis]

    def where(self, /, **values: Any) -> Case:
        """The case that differs from this one in these values."""
        return replace(self, values={**self.values, **values})

    def fits(self, pattern: Pattern) -> bool:
        return all(str(self[axis]) == str(value) for axis, value in pattern.items())

    def randn(self, *shape: int) -> torch.Tensor:
        """Drawn on the CPU, so that every device computes with the same values."""
        import torch

        return torch.randn(shape).to(self.device)

    def prepare(self) -> Workload:
        """Seeds PyTorch and builds the workload. Every case gets the same seed."""
        import torch

        if self.suite is None:
            raise ValueError("this case belongs to no suite; derive it with case.where(...)")
        torch.manual_seed(0)
        return self.suite.prepare(self)


@dataclass
class Counter:
    """A figure beside the time, such as accuracy."""

    name: str
    value: SupportsFloat
    better: Literal["neither", "higher", "lower"] = "neither"  # "neither" is shown and not gated
    threshold: float | None = None  # as a fraction, in place of the run's

    def __post_init__(self) -> None:
        if self.better not in ("neither", "higher", "lower"):
            raise ValueError(f"better takes neither, higher or lower; got '{self.better}'")


@dataclass
class Workload:
    step: Callable[[], object]  # the only thing that is timed
    images: int = 0  # in a step
    parameters: int | None = None
    note: str = ""  # shown under the results
    period: int = 1  # steps after which rare costs, such as validation, come round
    min_steps: int = 1  # in a window; more than a prefetch queue holds
    profiled: bool = True  # False leaves out the work counts and the profile
    windows: int = 0  # for a job that ends: it lasts this many windows of min_steps
    epoch_steps: int = 0  # for a workload that streams data: no batch may repeat in these
    # None leaves each of these two as the suite's own code, or else PyTorch, has set it.
    tf32: bool | None = None
    autotune: bool | None = None  # cuDNN caches its choice, so such an axis is process-wide
    # For checks, which call it on a fresh workload.
    result: Callable[[], torch.Tensor | Sequence[torch.Tensor]] | None = None
    counters: Callable[[], Sequence[Counter]] | None = None  # read after each window, untimed
    # It ends each window, for queued work that PyTorch cannot wait for, such as JAX's.
    wait: Callable[[], object] | None = None


@dataclass
class Check:
    """An untimed test, with TF32 off.

    It fails if `run` raises AssertionError, or returns False: alone, or in a tensor, an array or a
    list. `run` may also return a pair, (passed, detail).
    """

    name: str
    run: Callable[[Case], object]
    expected_to_fail: Pattern | bool = False  # for cases that are wrong on purpose


@dataclass
class Reported:
    """A public report's figure."""

    text: str  # names the report's hardware
    ratio: float | None = None  # if the report gave both times
    only: Pattern = field(default_factory=dict)  # the cases that it applies to


@dataclass
class Contrast:
    """Each case that fits `case`, over its twin that fits `reference`."""

    case: Pattern = field(default_factory=dict)
    reference: Pattern = field(default_factory=dict)
    sweep: str = ""  # an axis of numbers, on which the twin has the next smaller one
    reported: Reported | None = None


@dataclass
class Scale:
    """What one scale changes."""

    values: Mapping[str, Sequence[object]] = field(default_factory=dict)  # by axis
    sizes: Mapping[str, int] = field(default_factory=dict)
    omit: Sequence[Pattern] = ()  # left out unless the command line names one of their axes
    note: str = ""  # how the sizes differ from the report's
    time_gated: bool = True
    effort: str = ""  # measure as hard as at this other scale
    # Above 0, each of these replaces the figure that `bench` has for that effort.
    launches: int = 0
    window_seconds: float = 0  # a sample takes enough steps to last about this long
    launch_seconds: float = 0  # a case takes as many rounds as fit in this, from 1 to 12


@dataclass
class DataSummary:
    description: str
    fingerprint: str  # cases are comparable only while it is equal


@dataclass
class Suite:
    name: str
    prepare: Callable[[Case], Workload]
    question: str = ""
    # Names, or positive whole numbers; the command line may ask for other numbers.
    axes: Mapping[str, Sequence[object]] = field(default_factory=dict)
    # A pair is short for Contrast(case, reference).
    contrasts: Sequence[Contrast | tuple[Pattern, Pattern]] = ()
    checks: Sequence[Check] = ()
    process_wide: Sequence[str] = ()  # axes of which each value needs a process of its own
    version: int = 1  # raise it when the workload changes, so that old baselines stop applying
    timed: str = ""  # what a step is, if less than a training step: "backward only"
    # By axis and value. Shown beside the results, as for a deliberately bad case.
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Numbers that a scale may change. Cases are comparable only while their sizes are equal.
    sizes: Mapping[str, int] = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    # For a suite that reads --data: reads all of the folder, and raises if it cannot.
    data: Callable[[str], DataSummary] | None = None
    # For a case that another worker holds: that worker's command. Called with each request's op.
    delegate: Callable[[Case, str], Sequence[object] | None] | None = None
    may_run_out_of_memory: bool = False  # a result of the sweep, not a failure of the run

    def is_numeric(self, axis: str) -> bool:
        return all(isinstance(value, int) for value in self.axes[axis])

    def sizes_at(self, scale: str) -> dict[str, int]:
        return {**self.sizes, **self.scales.get(scale, Scale()).sizes}

    def spec(self) -> dict[str, Any]:
        """The suite as the worker protocol describes it."""
        return _describe(self)


def _describe(suite: Suite) -> Message:
    """A C++ suite names its axes through objects, so a wrong name does not compile. Here they are
    strings, and a wrong one would quietly fit no case, so it is refused."""
    _require(suite, "scale", suite.scales, SCALES)
    for axis, labels in suite.labels.items():
        _spell_values(suite, axis, labels)
    for name in suite.sizes:
        if name in suite.axes:
            raise ValueError(f"suite {suite.name} has both an axis and a size named '{name}'")
    for check in suite.checks:
        if not isinstance(check.expected_to_fail, bool):
            _spell(suite, check.expected_to_fail)
    return {
        "name": suite.name,
        "question": suite.question,
        "version": suite.version,
        "timed": suite.timed,
        "uses_data": suite.data is not None,
        "may_run_out_of_memory": suite.may_run_out_of_memory,
        "axes": [_axis(suite, name) for name in suite.axes],
        "scales": {name: _scale(suite, name) for name in SCALES},
        "contrasts": [_contrast(suite, contrast) for contrast in suite.contrasts],
    }


def _require(suite: Suite, what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            remedy = f"choose from {', '.join(known)}" if known else "it declares none"
            raise ValueError(f"suite {suite.name} has no {what} '{name}'; {remedy}")


def _choices(suite: Suite, axis: str) -> list[str]:
    return [] if suite.is_numeric(axis) else [str(value) for value in suite.axes[axis]]


def _spell_values(suite: Suite, axis: str, values: Iterable[object]) -> list[str]:
    _require(suite, "axis", [axis], suite.axes)
    words = [str(value) for value in values]
    if not suite.is_numeric(axis):
        _require(suite, axis, words, _choices(suite, axis))
    return words


def _spell(suite: Suite, pattern: Pattern) -> dict[str, str]:
    return {axis: _spell_values(suite, axis, [value])[0] for axis, value in pattern.items()}


def _axis(suite: Suite, name: str) -> Message:
    return {
        "name": name,
        "choices": _choices(suite, name),
        "labels": dict(suite.labels.get(name, {})),
        "process_wide": name in suite.process_wide,
    }


def _scale(suite: Suite, name: str) -> Message:
    scale = suite.scales.get(name, Scale())
    _require(suite, "size", scale.sizes, suite.sizes)
    _require(suite, "effort", [scale.effort or name], SCALES)
    figures = ("launches", "window_seconds", "launch_seconds")
    numbers = {axis: values for axis, values in suite.axes.items() if suite.is_numeric(axis)}
    values = {**numbers, **scale.values}
    return {
        "values": {axis: _spell_values(suite, axis, values[axis]) for axis in values},
        "omit": [_spell(suite, pattern) for pattern in scale.omit],
        "sizes": {size: str(number) for size, number in suite.sizes_at(name).items()},
        "note": scale.note,
        "effort": scale.effort or name,
        **{figure: getattr(scale, figure) for figure in figures if getattr(scale, figure)},
        "time_gated": scale.time_gated,
    }


def _contrast(suite: Suite, contrast: Contrast | tuple[Pattern, Pattern]) -> Message:
    if not isinstance(contrast, Contrast):
        # A pair may name what the suite lacks: existing suites do, and must go on running.
        case, reference = ({axis: str(value) for axis, value in p.items()} for p in contrast)
        return {"case": case, "reference": reference}
    spec: Message = {
        "case": _spell(suite, contrast.case),
        "reference": _spell(suite, contrast.reference),
    }
    if contrast.sweep:
        numeric = [axis for axis in suite.axes if suite.is_numeric(axis)]
        _require(suite, "axis of numbers", [contrast.sweep], numeric)
        spec["sweep"] = contrast.sweep
    if contrast.reported:
        spec["reported"] = {"text": contrast.reported.text, "ratio": contrast.reported.ratio}
        spec["reported_for"] = _spell(suite, contrast.reported.only)
    return spec
