"""A suite's cases: phases and accuracy."""

from collections import defaultdict
from itertools import cycle

from report.chart import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    MOST_ROWS,
    ORANGE,
    PINK,
    RED,
    SKY,
    Chart,
    Json,
    canvas,
    duration,
    label,
    rows_canvas,
    short_id,
)

PHASES = {
    "data": RED,
    "transfer": ORANGE,
    "forward": SKY,
    "backward": BLUE,
    "optimizer": GREEN,
    "evaluation": PINK,
    "other": GREY,
}


def phases_chart(cases: list[Json]) -> Chart | None:
    rows = [case for case in cases if case.get("profile", {}).get("seconds")][:MOST_ROWS]
    shares = [
        {
            phase["name"]: phase["seconds"] / row["profile"]["seconds"]
            for phase in row["profile"].get("phases", [])
        }
        for row in rows
    ]
    seen = [name for name in PHASES if any(share.get(name, 0) > 0.02 for share in shares)]
    if len(seen) < 2:
        return None
    figure, axes = rows_canvas([short_id(row["id"]) for row in rows])
    left = [0.0] * len(rows)
    for name, colour in PHASES.items():
        widths = [max(0, s.get(name, 0)) * r["seconds"] for s, r in zip(shares, rows, strict=True)]
        legend = name if name in seen else None
        axes.barh(range(len(rows)), widths, 0.7, left, color=colour, label=legend)
        left = [start + width for start, width in zip(left, widths, strict=True)]
    axes.set_xlim(0, 1.03 * max(left))
    axes.locator_params(axis="x", nbins=6)
    axes.xaxis.set_major_formatter(duration)
    axes.set_xlabel("time a step, divided as in the profiled step")
    figure.legend(loc="outside upper right", ncols=len(seen))
    return Chart("Phases", figure)


def counter_charts(cases: list[Json]) -> list[Chart]:
    """For a job that ends, each counter after each of its windows."""
    curves = defaultdict(list)
    for case in cases:
        for counter in case.get("counters", []) if case.get("job_steps") else []:
            curves[counter["name"]].append((case, counter.get("curve", [])))
    charts = []
    for name, lines in curves.items():
        figure, axes = canvas(3.4)
        for (case, values), colour in zip(lines, cycle(COLOURS)):
            windows = [seconds * case["window"] for seconds in case["launches"][0]]
            times = [sum(windows[: i + 1]) for i in range(len(values))]
            axes.plot(times, values, "o-", color=colour, label=f" {label(short_id(case['id']))}")
        axes.set(xlim=(0, None), xlabel="time spent training", ylabel=label(name))
        axes.xaxis.set_major_formatter(duration)
        axes.grid()
        axes.legend()
        charts.append(Chart(f"{name.capitalize()} over time", figure))
    return charts
