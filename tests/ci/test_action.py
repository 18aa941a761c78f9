"""The action's scripts, against a stand-in for GitHub's API on loopback."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import invented_job as job
import pytest
from conftest import ROOT, git
from toy_project import SLOW_A

MARKER = "<!-- trainbench: trainbench -->"
BOT, PERSON = {"type": "Bot", "login": "a-bot"}, {"type": "User", "login": "a-user"}


class Api(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        assert self.headers["Authorization"] == "Bearer a-token"
        url, comments = urlsplit(self.path), self.server.comments
        if url.path == "/user":
            return self.answer(403, {"message": "Resource not accessible by integration"})
        query = {name: int(value[0]) for name, value in parse_qs(url.query).items()}
        size, page = min(100, query.get("per_page", 30)), query.get("page", 1)
        following = f"{self.server.url}/repositories/1/issues/7/comments?per_page={size}"
        link = f'<{following}&page={page + 1}>; rel="next"'
        more = {"Link": link} if page * size < len(comments) else {}
        self.answer(200, comments[(page - 1) * size : page * size], more)

    def do_POST(self):
        body, comments = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"],
            self.server.comments,
        )
        if self.server.refusals:
            return self.answer(*self.server.refusals.pop(0))
        if len(body) > 65_536:
            return self.answer(422, {"message": "Body is too long"})
        if (self.command, self.path) == ("POST", "/repos/o/r/issues/7/comments"):
            comments.append({"id": len(comments), "body": body, "user": BOT})
        else:
            comments[int(self.path.removeprefix("/repos/o/r/issues/comments/"))]["body"] = body
        self.answer(200, {})

    do_PATCH = do_POST


class Runner:
    def __init__(self, toy, server):
        self.toy, self.server, self.temp = toy, server, toy.root.parent
        self.out = self.temp / "out"
        (self.temp / "event").write_text('{"pull_request": {"number": 7, "head": {"sha": "abc"}}}')
        self.variables = toy.bench.env | {
            "PATH": f"{toy.bench.program.parent}:{toy.bench.env['PATH']}",
            "GITHUB_API_URL": server.url,
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_BASE_REF": "main",
            "GITHUB_WORKSPACE": str(self.temp),
            "GITHUB_EVENT_PATH": str(self.temp / "event"),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
            "OUT": str(self.out),
            "NAME": "trainbench",
            "COMMENT": "true",
            "TOKEN": "a-token",
            "no_proxy": "127.0.0.1",
        }

    def step(self, *command, folder=None, **variables):
        return subprocess.check_output(
            command, cwd=folder or self.toy.root, env=self.variables | variables, text=True
        )

    def publish(self, summary=None, verdicts=()):
        if summary:
            self.out.mkdir(exist_ok=True)
            (self.out / "summary.md").write_text(summary)
            (self.out / "record.json").write_text(json.dumps({"verdicts": verdicts}))
        return self.step(sys.executable, "-B", ROOT / "ci/action/publish.py")


@pytest.fixture
def runner(toy):
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.comments, server.refusals = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Runner(toy, server)
        server.shutdown()


def test_a_pull_request_is_gated_on_its_base_from_a_shallow_clone(runner):
    toy = runner.toy
    toy.edit()
    toy.commit()
    git(toy.root, "checkout", "-qb", "change")
    toy.edit(seconds=SLOW_A)
    toy.commit()
    git(runner.temp, "clone", "-q", "--depth=1", toy.root.as_uri(), "clone")
    runner.step(
        ROOT / "ci/action/gate",
        folder=runner.temp / "clone",
        ARGUMENTS=f"--all --worker '{toy.command}'",
    )
    assert (runner.temp / "output").read_text() == "exit=1\n"
    assert (runner.out / "report.html").exists()
    assert "::error title=toy/kind=a regressed in time%2C 3.00x::" in runner.publish()
    assert "Failed: 3 cases judged, 1 regressed" in (runner.temp / "summary").read_text()
    assert "Failed: 3 cases judged" in runner.server.comments[0]["body"]


def test_a_runner_that_is_used_again_charges_nobody_with_what_main_has_merged(runner):
    toy, clone = runner.toy, runner.temp / "clone"
    toy.edit()
    toy.commit()
    git(runner.temp, "clone", "-q", toy.root.as_uri(), clone)
    toy.edit(seconds=SLOW_A)
    toy.commit()
    git(toy.root, "checkout", "-qb", "change")
    toy.write("README", "words")
    toy.commit()
    git(clone, "pull", "-q", "origin", "change")
    arguments = f"--all --worker '{toy.command}'"
    log = runner.step(ROOT / "ci/action/gate", folder=clone, ARGUMENTS=arguments).splitlines()
    assert (runner.temp / "output").read_text() == "exit=0\n"
    assert log[-1] == f"::{log[0].removeprefix('::stop-commands::')}::"


def test_one_comment_is_kept_up_to_date_among_many(runner):
    comments = runner.server.comments
    comments.append({"id": 0, "body": f"{MARKER} pasted", "user": PERSON})
    comments += [{"id": i, "body": f"> {MARKER}", "user": BOT} for i in range(1, 230)]
    runner.publish("### Failed")
    runner.publish("### Passed")
    assert len(comments) == 231 and comments[0]["body"].endswith("pasted")
    assert comments[230]["body"].startswith(f"{MARKER}\n### Passed")
    (runner.out / "summary.md").unlink()
    runner.publish()
    assert "the gate did not run" in comments[230]["body"]


def test_the_slow_line_is_marked_and_its_text_stays_text(runner):
    runner.toy.write("a,b.py", "")
    verdict = {
        "id": "x",
        "metric": "time",
        "verdict": "regressed",
        "ratio": 1.2,
        "location": "a,b.py:12",
    }
    printed = runner.publish(
        "#",
        [
            verdict | {"cause": ["100%\n::stop-commands::x"]},
            verdict | {"id": "y", "muted": "noisy"},
        ],
    )
    place = "file=project/a%2Cb.py,line=12"
    assert (
        printed
        == f"::error title=x regressed in time%2C 1.20x,{place}::100%25%0A::stop-commands::x\n"
    )


def test_a_long_summary_is_cut_to_fit_a_comment(runner):
    runner.publish("畳み込み\n" * 20_000)
    assert "The job summary has the rest" in runner.server.comments[0]["body"]


@pytest.mark.parametrize(
    "refusal, comments, said",
    [
        ((403, {"message": "Resource not accessible by integration"}), 0, "::notice::No comment"),
        ((403, {}, {"retry-after": "0"}), 1, ""),
        ((429, {}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "0"}), 1, ""),
        (
            (403, {}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "99999999999"}),
            0,
            "::warning",
        ),
        ((502, {}), 0, "::warning"),
    ],
)
def test_a_refusal_is_waited_out_or_told_and_never_costs_the_summary(
    runner, refusal, comments, said
):
    runner.server.refusals.append(refusal)
    printed = runner.publish("### Passed")
    assert printed.startswith(said) and bool(printed) == bool(said)
    assert len(runner.server.comments) == comments
    assert (runner.temp / "summary").read_text() == "### Passed"


def test_a_comment_on_one_regression_fits_in_15_lines_and_marks_its_finding(runner):
    record = job.slow_evaluation(cause=[job.SENTENCE, *"abcdef"])
    path = job.write(runner.temp / "job.json", record)
    summary = runner.toy.bench("export", path, "--format", "markdown").stdout
    runner.variables["REPORT_URL"] = "https://example.invalid/report"
    assert "regressed in evaluation_seconds" in runner.publish(summary, record["verdicts"])
    comment = runner.server.comments[0]["body"]
    assert len(comment.splitlines()) <= 15
    assert comment.endswith("(https://example.invalid/report). Measured at abc.\n")


def test_a_summary_of_one_regression_is_replaced_by_the_next_run(toy):
    path = job.write(toy.root / "job.json", job.slow_evaluation())
    for _ in range(2):
        done = toy.bench("export", path, "--format", "markdown", "--out", "summary.md")
        assert done.returncode == 0, done.stderr
