"""What a lever says of itself, once it has seen a script's first step."""

from __future__ import annotations

from dataclasses import dataclass, field

COMPUTE_PHASES = ("forward", "backward")
ALL_PHASES = ("data", "transfer", "forward", "backward", "optimizer", "evaluation", "other")


@dataclass
class Suggestion:
    edit: str  # what to change by hand, for the same effect
    location: str
    # `bench tune` tries first what cures a finding, and then what stands to save most.
    findings: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()  # that it may shorten; with none, only a finding calls for it
    saving: float = 0.1  # a guess at the share of those phases that it saves
    changes_numerics: bool = False
    acts_late: bool = False  # as from the second epoch, so the training check has to run longer
    variables: dict[str, str] = field(default_factory=dict)  # to start the script with
