"""Brings the observer's times to those of the undisturbed step, phase by phase."""

from __future__ import annotations

from collections import defaultdict

from trainbench.profiler.sampling.lines import Observed
from trainbench.runtime.channel import Message

SECONDS_A_CALL = 3e-6  # The dispatcher and autograd add this to the time of each operator.
MAX_FACTOR = 1.5  # Outside the model, more time than this means code that the observer never saw.


def phases_by_line(profile: Message) -> Observed:
    seconds: dict[tuple[str, bool, bool], dict[str, float]] = defaultdict(dict)
    for row in profile["operators"]:
        if row["phase"] not in ("backward", "optimizer"):
            phases = seconds[row["location"], row["grad"], row["layer"]]
            phases[row["phase"]] = phases.get(row["phase"], 0) + row["seconds"]
    forward = (row for row in profile["operators"] if row["phase"] == "forward")
    return Observed(
        phases={key: max(phases, key=phases.__getitem__) for key, phases in seconds.items()},
        differentiated={row["location"] for row in forward if not row["fixed"]},
    )


def rescale(profile: Message, real: Message) -> None:
    observed: dict[str, float] = defaultdict(float)
    for row in profile["operators"] + profile["functions"]:
        observed[row["phase"]] += row["seconds"] + SECONDS_A_CALL * row.get("calls", 0)
    factors: dict[str, float] = defaultdict(float)
    for phase in real["phases"]:
        name = phase["name"]
        factors[name] = phase["seconds"] / (observed[name] or 1)
        if name not in ("forward", "backward", "optimizer"):
            factors[name] = min(factors[name], MAX_FACTOR)
    for row in profile["operators"] + profile["functions"] + profile.get("modules", []):
        for metric in {"seconds", "copy_seconds"} & set(row):
            row[metric] *= factors[row["phase"]]
    profile["functions"].sort(key=lambda function: -function["seconds"])
    profile.update(undisturbed_times(real, profile["phases"]))


def undisturbed_times(real: Message, observed_phases: list[Message]) -> Message:
    """A phase keeps the place where the observer saw it begin, or else gets its slowest line."""
    places = {line["phase"]: line["location"] for line in reversed(real["lines"])}
    places.update((p["name"], p["location"]) for p in observed_phases if p["location"])
    phases = [{**p, "location": places.get(p["name"], "")} for p in real["phases"]]
    return {"phases": phases, **{key: real[key] for key in ("seconds", "collecting_seconds")}}


def rescale_data(profile: Message, real: Message) -> None:
    """Rescales only the wait for data, since the host's other phases say nothing of a device."""
    waited = sum(phase["seconds"] for phase in real["phases"] if phase["name"] == "data")
    for phase in profile["phases"]:
        if phase["name"] == "data" and waited < real["seconds"]:
            rest = profile["seconds"] - phase["seconds"]
            phase["seconds"] = rest * waited / (real["seconds"] - waited)
            profile["seconds"] = rest + phase["seconds"]
