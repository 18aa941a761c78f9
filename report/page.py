"""Puts a record's words and figures on one page."""

import base64
import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from report.cases import counter_charts, phases_chart
from report.chart import Chart, Json, data_urls
from report.history import history_charts
from report.jobs import job_charts
from report.losses import loss_charts
from report.ratios import contrast_name, contrasts_chart, verdicts_chart
from report.sweeps import rate_chart, sweep_chart
from report.traces import trace_charts


@dataclass
class Section:
    """A suite, or the cases of an imported file."""

    heading: Json
    cases: list[Json] = field(default_factory=list)
    contrasts: list[Json] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)


class Page:
    def __init__(self, given: Json) -> None:
        self.given = given
        self.record: Json = given["record"]
        self.charts: list[Chart] = []
        failing = [verdict for verdict in given["attention"] if verdict["fails"]]
        self.regressions = {f"{one['id']} regressed in {one['metric']}" for one in failing}
        self.verdicts = self.keep("run", [verdicts_chart(self.record)])
        self.sections = self.make_sections()
        history, troubled = given["history"], {verdict["id"] for verdict in given["attention"]}
        self.history = self.keep("history", history_charts(history, troubled) if history else [])

    def keep(self, prefix: str, charts: list[Chart | None]) -> list[Chart]:
        drawn = [chart for chart in charts if chart]
        for chart in drawn:
            self.charts.append(chart)
            words = re.sub(r"\W+", "-", f"{prefix} {re.split('[:,]', chart.title)[0]}".lower())
            chart.file_name = f"{len(self.charts):02}-{words:.60}"
        return drawn

    def make_sections(self) -> list[Section]:
        sections = {suite["name"]: Section(suite) for suite in self.record.get("suites", [])}
        others = Section({"name": "Cases"})
        findings = defaultdict(list)
        for finding in self.record["findings"]:
            findings[finding["id"]].append(finding)
        for case, standing in zip(self.record["cases"], self.given["standings"], strict=True):
            case.update(standing=standing, findings=findings[case["id"]])
            sections.get(case["id"].partition("/")[0], others).cases.append(case)
        for contrast in self.record["contrasts"]:
            sections.get(contrast["case"].partition("/")[0], others).contrasts.append(contrast)
        filled = [section for section in [*sections.values(), others] if section.cases]
        for section in filled:
            timed = [case for case in section.cases if case["seconds"]]
            charts = job_charts(timed)
            charts += [*counter_charts(timed), sweep_chart(timed), rate_chart(timed)]
            charts += loss_charts(section.cases, self.record.get("training", []))
            charts += [contrasts_chart(section.contrasts), phases_chart(timed)]
            charts += trace_charts(section.cases)
            section.charts = self.keep(section.heading["name"], charts)
        return filled

    def html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("report", "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["contrast_name"] = contrast_name
        script = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
        # The page's policy lets this one script run, so no name in a record ever could.
        script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        return templates.get_template("page.html").render(
            page=self,
            urls=data_urls(self.charts),
            script=script,
            script_hash=script_hash,
            **self.given,
        )
