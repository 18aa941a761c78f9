"""Each case's time, run by run, with its lasting changes marked, and each job's parts."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from report.chart import (
    BLUE,
    GREEN,
    GREY,
    RED,
    WIDTH,
    Chart,
    Json,
    Panel,
    duration,
    label,
    memory,
    memory_axis,
    short_id,
)

MOST_PANELS = 24
MOST_JOBS = 6


@dataclass
class Line:
    """What one panel draws."""

    id: str
    title: str
    values: list[float | None]  # There is one for each run.
    changes: list[Json] = field(default_factory=list)
    in_bytes: bool = False


def draw(axes: Axes, when: list[float], line: Line) -> None:
    points = [(x, y) for x, y in zip(when, line.values, strict=True) if y is not None]
    axes.plot(*zip(*points, strict=True), ".-", color=BLUE, linewidth=0.7, markersize=4)
    top = 1.3 * max(y for _, y in points)
    if line.in_bytes:
        memory_axis(axes, top)
    else:
        axes.set_ylim(0, top)
        axes.yaxis.set_major_formatter(duration)
    for change in line.changes:
        machine = change["kind"] == "machine"
        colour = GREY if machine else RED if change["ratio"] > 1 else GREEN
        x = (when[change["index"] - 1] + when[change["index"]]) / 2
        axes.axvline(x, color=colour, linewidth=1, linestyle=":" if machine else "-")
        words = " machine" if machine else f" {change['ratio']:.2f}x"
        axes.text(x, 0.06, words, color=colour, transform=axes.get_xaxis_transform())
    axes.set_title(label(line.title, 56), loc="left", fontsize="medium")
    locator = dates.AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formatter = dates.ConciseDateFormatter(locator, show_offset=False)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(formatter)
    axes.grid(axis="y")


def panel_of(axes: Axes, when: list[float], line: Line) -> Panel:
    spell = memory if line.in_bytes else duration
    box, (first, last) = axes.get_position(), axes.get_xlim()
    edges = {"left": box.x0, "bottom": box.y0, "width": box.width, "height": box.height}
    return Panel(
        id=line.id,
        style=";".join(f"{name}:{share:.2%}" for name, share in edges.items()),
        places=[round(float((x - first) / (last - first)), 4) for x in when],
        times=["" if value is None else spell(value) for value in line.values],
    )


def panels_chart(title: str, history: Json, shown: list[Line]) -> Chart:
    days = [datetime.fromisoformat(run["date"].rstrip("Z")) for run in history["runs"]]
    when = list(dates.date2num(days))  # type: ignore[no-untyped-call]
    columns = min(2, len(shown))
    rows = math.ceil(len(shown) / columns)
    figure = Figure((WIDTH, 2.1 * rows))
    # Fixed margins, so that each panel's place is known before it is drawn.
    figure.subplots_adjust(0.09, 0.14 / rows, 0.98, 1 - 0.14 / rows, wspace=0.22, hspace=0.4)
    panels = []
    for place, line in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, place)
        draw(axes, when, line)
        panels.append(panel_of(axes, when, line))
    return Chart(title, figure, panels)


def job_history(history: Json, series: Json) -> Chart:
    lines = [
        Line(
            f"{series['id']}, {part['words']}",
            part["words"],
            part["values"],
            in_bytes=part["metric"].endswith("_bytes"),
        )
        for part in series["metrics"]
    ]
    lines.sort(key=lambda line: line.in_bytes)
    title = f"Segments and peak memory, run by run, for {label(short_id(series['id']))}"
    return panels_chart(title, history, lines)


def history_charts(history: Json, troubled: set[str]) -> list[Chart | None]:
    """The jobs whose ids are in `troubled` come first, because only a few are drawn."""
    changes = defaultdict(list)
    for change in history["changes"]:
        changes[change["id"]].append(change)
    everything = sorted(
        history["series"], key=lambda s: all(c["kind"] != "code" for c in changes[s["id"]])
    )
    shown = [Line(s["id"], s["id"], s["seconds"], changes[s["id"]]) for s in everything]
    del shown[MOST_PANELS:]
    some = f": {len(shown)} of {len(everything)} cases, those that changed first"
    title = "Time a step, run by run" + (some if len(shown) < len(everything) else "")
    jobs = sorted((s for s in everything if "metrics" in s), key=lambda s: s["id"] not in troubled)
    parts = [job_history(history, series) for series in jobs[:MOST_JOBS]]
    return [panels_chart(title, history, shown), *parts]
