"""A figure with its title, and the look that all figures share."""

import base64
import io
import os
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

Json = dict[str, Any]

# Okabe and Ito's colours, which stay apart for readers who are colour-blind.
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
GREY = "#8a8f98"
COLOURS = [BLUE, ORANGE, GREEN, RED, PINK, SKY, "#222222", GREY]
WIDTH = 9.0
MOST_ROWS = 40
MOST_PROCESSES = 4

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a name with dollar signs is still a name
        "svg.fonttype": "none",  # the browser sets the text, so every script has its glyphs
        "svg.hashsalt": "trainbench",
        "font.size": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#e4e6ea",
        "legend.frameon": False,
    }
)
warnings.filterwarnings("ignore", "Glyph .* missing from")


@dataclass
class Panel:
    """A part of a figure in which the page names the point under the pointer."""

    id: str
    style: str  # its place in the figure
    places: list[float]  # of each run, from 0 at its left edge to 1 at its right
    times: list[str]


@dataclass
class Chart:
    title: str
    figure: Figure
    panels: list[Panel] = field(default_factory=list)
    file_name: str = ""

    def save(self, target: Path | io.BytesIO, kind: str) -> None:
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"]) if kind == "svg" else {}
        if layout := self.figure.get_layout_engine():  # left to savefig, this draws it all twice
            layout.execute(self.figure)
            self.figure.set_layout_engine(None)
        self.figure.savefig(target, format=kind, dpi=130, metadata=metadata)

    def data_url(self) -> str:
        svg = io.BytesIO()
        self.save(svg, "svg")
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


_drawing: list[Chart] = []  # forked processes inherit these, which is quicker than pickling


def _data_url(place: int) -> str:
    return _drawing[place].data_url()


def data_urls(charts: list[Chart]) -> dict[str, str]:
    """By file name. Drawing is most of a report's time, so each core takes a part."""
    _drawing[:] = charts
    cores = min(len(os.sched_getaffinity(0)), MOST_PROCESSES)
    last_first = range(len(charts))[::-1]  # the history is last, and slowest
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:
        urls = pool.map(_data_url, last_first)
        return {charts[place].file_name: url for place, url in zip(last_first, urls, strict=True)}


def canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def rows_canvas(labels: list[str]) -> tuple[Figure, Axes]:
    """For a figure with one row a label, the first on top."""
    labels = [folded(label(text, 130)) for text in labels]
    figure, axes = canvas(1.1 + len(labels) * (0.4 if "\n" in "".join(labels) else 0.26))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes


def label(text: str, longest: int = 70) -> str:
    text = re.sub(r"[\x00-\x1f]", " ", text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def folded(text: str, longest: int = 56) -> str:
    """A long label goes on two lines, divided after the slash or space nearest to its middle."""
    if len(text) <= longest:
        return text
    middle = len(text) // 2
    places = [found.end() for found in re.finditer("[/ ]", text)]
    place = min(
        (p for p in places if abs(p - middle) < 20), key=lambda p: abs(p - middle), default=middle
    )
    return f"{text[:place].rstrip()}\n{text[place:]}"


def short_id(case_id: str) -> str:
    return case_id.partition("/")[2] or case_id


def duration(seconds: float, _: object = None) -> str:
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
    size, unit = next((unit for unit in units if seconds >= unit[0]), (1e-9, "ns"))
    return f"{seconds / size:.4g} {unit}" if seconds > 0 else "0"


def memory(size: float, _: object = None) -> str:
    return f"{size / 2**30:.4g} GiB" if size >= 2**30 else f"{size / 2**20:.4g} MiB"


def memory_axis(axes: Axes, top: float) -> None:
    """Its ticks are round numbers of MiB or GiB."""
    unit = 2**30 if top >= 2**31 else 2**20
    ticks = ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, top / unit)
    axes.set_yticks([unit * tick for tick in ticks])
    axes.yaxis.set_major_formatter(memory)
    axes.set_ylim(0, top or None)


def logarithmic(axis: Axis, spell: Any) -> None:
    """Ticks that people can read, however few or many decades the data spans."""
    low, high = axis.get_view_interval()
    narrow = ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10])
    steps = (1, 2, 5) if high / low < 300 else (1,)
    axis.set_major_locator(narrow if high / low < 5 else ticker.LogLocator(subs=steps))
    axis.set_major_formatter(spell)
    axis.set_minor_locator(ticker.NullLocator())
