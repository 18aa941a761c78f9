"""Runs a case's checks, and reads what each returns."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import torch

from trainbench.runtime.channel import Message
from trainbench.suite import Case, Check
from trainbench.switches import set_switches_for_checks


def holds(value: Any) -> bool:
    """Only truth values count. A check that asserts may return anything else, such as its step's
    output or an error of 0."""
    if isinstance(value, (list, tuple, Iterator)):
        return all(holds(element) for element in value)
    if str(getattr(value, "dtype", "")) in ("torch.bool", "bool"):  # the second is NumPy's
        return bool(value.all())
    return value is not False


def is_true(passed: Any) -> bool:
    return bool(passed.all() if hasattr(passed, "all") else passed and holds(passed))


def outcome_of(check: Check, case: Case) -> tuple[bool, str]:
    try:
        value = check.run(case)
        if isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], str):
            return is_true(value[0]), value[1]
        passed = holds(value)
        return passed, "" if passed else f"it returned {value!r:.200}"
    except AssertionError as error:
        return False, str(error)


def run_checks(checks: Sequence[Check], case: Case) -> list[Message]:
    results = []
    for check in checks:
        set_switches_for_checks()
        torch.manual_seed(0)
        passed, detail = outcome_of(check, case)
        expected = check.expected_to_fail
        results.append(
            {
                "name": check.name,
                "passed": passed,
                "expected_to_fail": expected if isinstance(expected, bool) else case.fits(expected),
                "detail": " ".join(detail.split()),
            }
        )
    return results
