"""A script's job on both sides: its time by segment, and its steps and memory as it goes."""

from itertools import accumulate, zip_longest
from statistics import median

from matplotlib import ticker
from matplotlib.axes import Axes

from report.chart import (
    BLUE,
    ORANGE,
    Chart,
    Json,
    canvas,
    duration,
    label,
    logarithmic,
    memory_axis,
    short_id,
)

MOST_JOBS = 12


def steps_at_turns(side: Json) -> list[int]:
    """Returns the step before the first turn, and then the last step of each turn."""
    coverage = side.get("coverage", {})
    ends = list(accumulate(side.get("turn_steps", []), initial=coverage.get("first", 1) - 1))
    # A job may end in the middle of a turn.
    return [min(end, coverage.get("last", end)) for end in ends]


def sides_of(case: Json, key: str) -> list[tuple[Json, Json]]:
    """Returns each side that holds `key`, with its style. The wider line lies underneath."""
    before: Json = {"label": "before", "color": ORANGE, "linewidth": 2.6}
    name = "after" if "old" in case else "this run"
    after: Json = {"label": name, "color": BLUE, "linewidth": 1.2}
    sides = [(case.get("old", {}), before), (case, after)]
    return [(side, style) for side, style in sides if side.get(key) and side.get("turn_steps")]


def along_the_job(axes: Axes, what: str) -> None:
    axes.set(xlabel="step", ylabel=what, xlim=(0, None))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.grid()
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)


def step_time_chart(case: Json) -> Chart | None:
    if not (sides := sides_of(case, "windows")):
        return None
    figure, axes = canvas(2.8)
    drawn = []
    for side, style in sides:
        # Each launch has its own number of turns, and so has each side.
        turns = [[x for x in turn if x is not None] for turn in zip_longest(*side["windows"])]
        edges = steps_at_turns(side)[: len(turns) + 1]
        times = [median(turn) for turn in turns[: len(edges) - 1]]
        axes.stairs(times, edges, baseline=None, **style)
        drawn += times
    # A turn that holds an evaluation would flatten all the others on a linear scale.
    if drawn and 0 < 10 * min(drawn) < max(drawn):
        axes.set_yscale("log")
        logarithmic(axes.yaxis, duration)
    else:
        axes.set_ylim(0, 1.1 * max(drawn, default=0) or None)
        axes.yaxis.set_major_formatter(duration)
    along_the_job(axes, "mean time a step, in each turn")
    return Chart(f"Step time along the job, for {label(short_id(case['id']))}", figure)


def memory_chart(case: Json) -> Chart | None:
    if not (sides := sides_of(case, "resident_curve")):
        return None
    figure, axes = canvas(2.8)
    for side, style in sides:
        points = zip(steps_at_turns(side)[1:], side["resident_curve"], strict=False)
        axes.plot(*zip(*points, strict=True), **style)
    memory_axis(axes, 1.1 * max(max(side["resident_curve"]) for side, _ in sides))
    along_the_job(axes, "resident memory")
    return Chart(f"Memory along the job, for {label(short_id(case['id']))}", figure)


def job_charts(cases: list[Json]) -> list[Chart | None]:
    jobs = [case for case in cases if case.get("segments")]
    jobs.sort(key=lambda case: not case["standing"]["attention"])
    return [draw(case) for case in jobs[:MOST_JOBS] for draw in (step_time_chart, memory_chart)]
