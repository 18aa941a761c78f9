"""Reports how often a compiler has compiled, and why it had to again."""

from __future__ import annotations

import re
import sys
from types import CodeType
from typing import Any

from trainbench.runtime.channel import Message

LONGEST_GUARD = 200


def _dynamo() -> Any:
    return sys.modules.get("torch._dynamo.utils")


class Compiler:
    """This base class answers for a script that compiles nothing."""

    def graphs_compiled(self) -> int:
        return 0

    def failed_guard(self) -> Message:
        return {}


class Dynamo(Compiler):
    def graphs_compiled(self) -> int:
        return int(_dynamo().counters["stats"]["unique_graphs"]) if _dynamo() else 0

    def failed_guard(self) -> Message:
        """Describes the last failure of the function whose guards have failed most often."""
        failures: dict[CodeType, list[str]] = _dynamo().guard_failures if _dynamo() else {}
        reasons = {code: [text for text in failures[code] if text] for code in failures}
        code = max(reasons, key=lambda code: len(reasons[code]), default=None)
        if code is None or not reasons[code]:
            return {}
        reason = re.sub(r"^[\d/]+: |\s+#.*", "", str(reasons[code][-1]).splitlines()[0])
        return {"guard": reason[:LONGEST_GUARD], "function": code.co_name}
