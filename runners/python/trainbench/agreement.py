"""Ready-made checks that two ways of computing something agree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

from trainbench.suite import Case, Check, Pattern

if TYPE_CHECKING:
    from torch import Tensor


def close_to(
    actual: Tensor | Sequence[Tensor], expected: Tensor | Sequence[Tensor], tolerance: float
) -> tuple[bool, str]:
    """Passes if each tensor's distance from its partner is at most `tolerance` of the partner's
    norm. Return it from a check: as a pair, it is true even when it has failed."""
    ours, theirs = (list(x) if isinstance(x, Sequence) else [x] for x in (actual, expected))
    if len(ours) != len(theirs) or not ours:
        return False, f"got {len(ours)} tensors to compare with {len(theirs)}"
    worst = 0.0
    for index, (tensor, partner) in enumerate(zip(ours, theirs)):
        if getattr(tensor, "shape", None) != partner.shape:  # a missing gradient is None
            return False, f"tensor {index} does not have the shape {list(partner.shape)}"
        wanted = partner.detach().cpu().double()
        distance = (tensor.detach().cpu().double() - wanted).square().sum().sqrt()
        error = float(distance / wanted.square().sum().sqrt()) if distance != 0 else 0.0
        if not error <= tolerance:  # This form makes NaN fail.
            return False, (
                f"tensor {index} of {len(ours)} is off by {error:.2g} of its norm; "
                f"at most {tolerance:.2g} is allowed"
            )
        worst = max(worst, error)
    return True, f"largest relative error {worst:.2g}"


def same_result_across(
    first: Pattern,
    second: Pattern,
    tolerance: float,
    smaller: Pattern | None = None,
    expected_to_fail: Pattern | bool = False,
) -> Check:
    """Compares each case with its counterpart, so that one side fits `first` and the other fits
    `second`. A case is never compared with itself. `smaller` shrinks both sides."""

    def result_of(case: Case) -> Tensor | Sequence[Tensor]:
        result = case.where(**(smaller or {})).prepare().result
        if result is None:
            raise ValueError("same_result_across needs a Workload with a result")
        return result()

    def run(case: Case) -> tuple[bool, str]:
        counterpart = case.where(**(second if case.fits(first) else first))
        return close_to(result_of(case), result_of(counterpart), tolerance)

    return Check(f"same result for every {' and '.join(sorted(first))}", run, expected_to_fail)
