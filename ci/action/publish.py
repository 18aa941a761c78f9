"""Shows a gate's results on GitHub: the job summary, a mark on each slow line, and a comment.

Whatever goes wrong here, the gate's status alone decides whether the job fails. It runs in the
job's own Python, which may be 3.8.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from comments import LONGEST_COMMENT, PullRequest, Refused

NO_RESULTS = "### Could not judge: the gate did not run. The job's log says why.\n"
MOST_ANNOTATIONS = 10  # that GitHub shows of a step


def tell(kind: str, message: str, **properties: str) -> None:
    """As a workflow command, in which neither a name nor a message can start another."""

    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in text)

    listed = ",".join(name + "=" + escaped(value, "%\r\n:,") for name, value in properties.items())
    print(f"::{kind} {listed}".rstrip() + "::" + escaped(message, "%\r\n"))


def place_of(location: str) -> dict[str, str]:
    """A location is relative to the project's folder, which is the current one or lies above it."""
    name, _, line = location.rpartition(":")
    workspace = Path(os.environ["GITHUB_WORKSPACE"]).resolve()
    for folder in (Path.cwd(), *Path.cwd().parents):
        if name and workspace in (folder, *folder.parents) and (folder / name).is_file():
            return {"file": str((folder / name).relative_to(workspace)), "line": line}
    return {}


def annotate(record: Any) -> None:
    """A case gets one mark, for its first regression that does not follow from another."""
    failed = [v for v in record["verdicts"] if v["verdict"] == "regressed" and not v.get("muted")]
    failed = [verdict for verdict in failed if not verdict.get("explained_by")]
    first_of_each = {verdict["id"]: verdict for verdict in reversed(failed)}
    for verdict in list(reversed(first_of_each.values()))[:MOST_ANNOTATIONS]:
        size = f", {verdict['ratio']:.2f}x" if verdict["ratio"] else ""
        title = f"{verdict['id']} regressed in {verdict['metric']}{size}"
        message = "\n".join(verdict.get("cause") or [title])
        tell("error", message, title=title, **place_of(verdict.get("location", "")))


def comment(summary: str, footer: str) -> None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
    if "pull_request" not in event or os.environ["COMMENT"] != "true":
        return
    marker = f"<!-- trainbench: {os.environ['NAME']} -->"
    footer = f"{footer.rstrip()}. " if footer else "\n"
    footer += f"Measured at {event['pull_request']['head']['sha']}.\n"
    room = LONGEST_COMMENT - len(marker) - len(footer.encode()) - 100
    if len(summary.encode()) > room:
        kept = summary.encode()[:room].decode(errors="ignore").rpartition("\n")[0]
        summary = kept + "\n\nThe job summary has the rest.\n"
    pull_request = PullRequest(
        api=os.environ["GITHUB_API_URL"],
        repository=os.environ["GITHUB_REPOSITORY"],
        number=event["pull_request"]["number"],
        token=os.environ["TOKEN"],
    )
    try:
        pull_request.keep_comment(marker, summary + footer)
    except (Refused, OSError) as error:
        if isinstance(error, Refused) and error.status in (403, 404):
            why = "A fork's token is read-only, and any other needs pull-requests: write."
            tell("notice", f"No comment was left; see the job summary. {why}")
        else:
            tell("warning", f"The comment could not be brought up to date. {error}")


def main() -> None:
    results = Path(os.environ["OUT"])
    summary = NO_RESULTS
    if (results / "summary.md").exists():
        summary = (results / "summary.md").read_text(encoding="utf-8")
        annotate(json.loads((results / "record.json").read_text(encoding="utf-8")))
    url = os.environ.get("REPORT_URL")
    footer = f"\n[The report and the record]({url})\n" if url else ""
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as file:
        file.write(summary + footer)
    comment(summary, footer)


if __name__ == "__main__":
    main()
