"""Each case's time, run by run, with its lasting changes marked."""

import math
from collections import defaultdict
from datetime import datetime

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from report.chart import BLUE, GREEN, GREY, RED, WIDTH, Chart, Json, Panel, duration, label

MOST_PANELS = 24


def draw(axes: Axes, when: list[float], series: Json, changes: list[Json]) -> None:
    points = [(x, y) for x, y in zip(when, series["seconds"], strict=True) if y]
    axes.plot(*zip(*points, strict=True), ".-", color=BLUE, linewidth=0.7, markersize=4)
    axes.set_ylim(0, 1.3 * max(y for _, y in points))
    for change in changes:
        machine = change["kind"] == "machine"
        colour = GREY if machine else RED if change["ratio"] > 1 else GREEN
        x = (when[change["index"] - 1] + when[change["index"]]) / 2
        axes.axvline(x, color=colour, linewidth=1, linestyle=":" if machine else "-")
        words = " machine" if machine else f" {change['ratio']:.2f}x"
        axes.text(x, 0.06, words, color=colour, transform=axes.get_xaxis_transform())
    axes.set_title(label(series["id"], 56), loc="left", fontsize="medium")
    locator = dates.AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formatter = dates.ConciseDateFormatter(locator, show_offset=False)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(formatter)
    axes.yaxis.set_major_formatter(duration)
    axes.grid(axis="y")


def panel_of(axes: Axes, when: list[float], series: Json) -> Panel:
    box, (first, last) = axes.get_position(), axes.get_xlim()
    edges = {"left": box.x0, "bottom": box.y0, "width": box.width, "height": box.height}
    return Panel(
        id=series["id"],
        style=";".join(f"{name}:{share:.2%}" for name, share in edges.items()),
        places=[round(float((x - first) / (last - first)), 4) for x in when],
        times=[duration(seconds) if seconds else "" for seconds in series["seconds"]],
    )


def history_chart(history: Json) -> Chart:
    changes = defaultdict(list)
    for change in history["changes"]:
        changes[change["id"]].append(change)
    everything = sorted(
        history["series"], key=lambda s: all(c["kind"] != "code" for c in changes[s["id"]])
    )
    shown = everything[:MOST_PANELS]
    days = [datetime.fromisoformat(run["date"].rstrip("Z")) for run in history["runs"]]
    when = list(dates.date2num(days))  # type: ignore[no-untyped-call]
    columns = min(2, len(shown))
    rows = math.ceil(len(shown) / columns)
    figure = Figure((WIDTH, 2.1 * rows))
    # Fixed margins, so that each panel's place is known before it is drawn.
    figure.subplots_adjust(0.08, 0.14 / rows, 0.98, 1 - 0.14 / rows, wspace=0.2, hspace=0.4)
    panels = []
    for place, series in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, place)
        draw(axes, when, series, changes[series["id"]])
        panels.append(panel_of(axes, when, series))
    some = f": {len(shown)} of {len(everything)} cases, those that changed first"
    title = "Time a step, run by run" + (some if len(shown) < len(everything) else "")
    return Chart(title, figure, panels)
