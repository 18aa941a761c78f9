"""What a trace showed: a timeline, why the device was idle, and its operators' floors."""

from collections import defaultdict

from matplotlib.figure import Figure

from report.cases import PHASES
from report.chart import (
    BLUE,
    GREEN,
    GREY,
    MOST_ROWS,
    ORANGE,
    PINK,
    RED,
    SKY,
    WIDTH,
    Chart,
    Json,
    duration,
    label,
    rows_canvas,
)

MOST_TIMELINES = 4
WORK = {"computing": BLUE, "communicating": GREEN, "copying": SKY}
IDLE = {
    "loader": RED,
    "copies": ORANGE,
    "synchronise": PINK,
    "allocator": "#f0e442",
    "new_shapes": GREEN,
    "blocking_launches": "#222222",
    "compiler": SKY,
    "host": GREY,
    "queued": "#d8dbe0",
}
MOST_OPERATORS = 12
LANES = {
    "host": ("host", PHASES),
    "device": ("device busy", WORK),
    "idle": ("device idle,\nby cause", IDLE),
}


def trace_charts(cases: list[Json]) -> list[Chart | None]:
    traced = [case for case in cases if case.get("profile", {}).get("traced", {}).get("strips")]
    first = traced[:MOST_TIMELINES]
    return [*map(timeline_chart, first), idle_chart(traced), *map(floor_chart, first)]


def timeline_chart(case: Json) -> Chart:
    traced = case["profile"]["traced"]
    lanes = [lane for lane in LANES if any(strip["lane"] == lane for strip in traced["strips"])]
    figure = Figure((WIDTH, 0.7 + 1.05 * len(lanes)), layout="constrained")
    rows = figure.subplots(len(lanes), sharex=True, squeeze=False)[:, 0]
    for lane, axes in zip(lanes, rows, strict=True):
        title, colours = LANES[lane]
        strips = [strip for strip in traced["strips"] if strip["lane"] == lane]
        slices = len(strips[0]["percent"])
        axes.stackplot(
            [traced["drawn_seconds"] * i / slices for i in range(slices + 1)],
            [[*strip["percent"], 0] for strip in strips],
            labels=[strip["name"] for strip in strips],
            colors=[colours.get(strip["name"], GREY) for strip in strips],
            step="post",
            linewidth=0,
        )
        axes.set(xlim=(0, traced["drawn_seconds"]), ylim=(0, 100), yticks=[], ylabel=title)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=1 + (len(strips) > 4))
    rows[-1].xaxis.set_major_formatter(duration)
    return Chart(f"Timeline, for {label(case['id'])}", figure)


def idle_chart(cases: list[Json]) -> Chart | None:
    rows = [case for case in cases if "device" in case["profile"]][:MOST_ROWS]
    if not rows:
        return None
    devices = [row["profile"]["device"] for row in rows]
    idle = [{part["cause"]: part["seconds"] for part in d.get("idle", [])} for d in devices]
    left = [d["seconds"] - sum(parts.values()) for d, parts in zip(devices, idle, strict=True)]
    figure, axes = rows_canvas([row["id"] for row in rows])
    axes.barh(range(len(rows)), left, 0.7, color=BLUE, label="busy")
    for cause, colour in IDLE.items():
        widths = [parts.get(cause, 0) for parts in idle]
        if not any(widths):
            continue
        axes.barh(range(len(rows)), widths, 0.7, left, color=colour, label=cause)
        left = [start + width for start, width in zip(left, widths, strict=True)]
    axes.set(xlim=(0, 1.03 * max(left)), xlabel="the device's time a step")
    axes.xaxis.set_major_formatter(duration)
    figure.legend(loc="outside upper right", ncols=5)
    return Chart("Why the device is idle", figure)


def floor_chart(case: Json) -> Chart | None:
    floors: dict[str, float] = defaultdict(float)
    gaps: dict[str, float] = defaultdict(float)
    for row in case["profile"].get("device", {}).get("operators", []):
        if "floor_seconds" in row:
            name = f"{label(row['name'])} in {row['phase']}"
            floors[name] += row["floor_seconds"]
            gaps[name] += row.get("seconds", 0) - row["floor_seconds"]
    names = sorted(gaps, key=lambda name: -gaps[name])[:MOST_OPERATORS]
    if not names:
        return None
    figure, axes = rows_canvas(names)
    least = [floors[name] for name in names]
    axes.barh(range(len(names)), least, 0.7, color=BLUE, label="floor")
    above = [gaps[name] for name in names]
    axes.barh(range(len(names)), above, 0.7, least, color=ORANGE, label="time above the floor")
    axes.set(xlabel="the device's time a step")
    axes.xaxis.set_major_formatter(duration)
    figure.legend(loc="outside upper right", ncols=2)
    return Chart(f"Operators against their floors, for {label(case['id'])}", figure)
