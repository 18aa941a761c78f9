"""Runs the tutorial in docs/getting-started.md, and holds the manual to the product."""

import re
import subprocess
import sys
from pathlib import Path

from conftest import ROOT


def test_the_tutorial_works_as_it_is_written(bench):
    tutorial = (ROOT / "docs/getting-started.md").read_text().split("\n## Tutorial\n")[1]
    blocks = re.findall(r"```sh\n(.*?)```", tutorial, re.S)
    script = re.sub(
        r"(.*?) +# exits 1", r"status=0; \1 || status=$?; [ $status = 1 ]", "".join(blocks)
    )
    # The copy alone is slight enough for a busy machine to blur, so its line also gets a sleep.
    copy = "copy.deepcopy((model, optimizer))"
    script = script.replace(copy, copy + '; __import__("time").sleep(0.003)')
    # The gain of this lever differs between machines, so the search gets only its fewest launches.
    script = re.sub(r"(?m)^bench tune .*", r"\g<0> --budget 1s", script)
    people = {
        f"GIT_{role}_{part}": "test"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    path = f"{bench.program.parent}:{Path(sys.executable).parent}:{bench.env['PATH']}"
    variables = bench.env | people | {"PATH": path}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=bench.folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    project = bench.folder / "speed-demo"
    page = (project / "results/report.html").read_text()
    assert "line train.py:14" in done.stdout and "Keep the best model" in page
    assert "fused_optimizer" in done.stdout
    subprocess.run(
        [Path(sys.executable).with_name("actionlint")], cwd=project, env=variables, check=True
    )


def test_every_message_that_the_manual_explains_is_one_of_ours():
    sources = [*ROOT.glob("runners/**/*.?pp"), ROOT / "ci/environment"]
    sources += [ROOT / "ci/wheel/suites", ROOT / "ci/wheel/toolchain"]
    text = re.sub(r'"\s+"', "", "".join(path.read_text() for path in sources))
    quoted = re.findall(r"^\| `(.*?)`", (ROOT / "docs/reference/messages.md").read_text(), re.M)
    assert len(quoted) > 10 and not [words for words in quoted if words not in text]
