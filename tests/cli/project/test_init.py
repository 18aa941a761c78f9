import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from conftest import ROOT, git

LOOP = "import time\ndef step():\n    time.sleep(0.001)\nfor _ in range(500):\n    step()\n"


def test_init_replaces_nothing_and_writes_nothing_for_a_command_that_fails(toy):
    toy.write("it's.py", LOOP)
    toy.write(".gitignore", "*.ckpt")
    workflow = toy.write(".github/workflows/trainbench.yml", "mine")
    start = ("init", "--step", "__main__:step", sys.executable)
    assert toy.bench(*start, "absent.py").returncode == 2
    assert not (toy.root / "trainbench.toml").exists()

    done = toy.bench(*start, "it's.py", "--name", 'a "b"')
    assert done.returncode == 0, done.stderr
    files = [toy.root / ".gitignore", toy.root / "trainbench.toml", workflow]
    texts = [file.read_text() for file in files]
    assert texts[0].startswith("*.ckpt\n") and texts[2] == "mine"
    assert "[jobs.train]" in toy.bench(*start, "it's.py").stdout  # for the user to add
    assert texts == [file.read_text() for file in files]
    assert json.loads(toy.bench("explain", "--json").stdout)["cases"][0]["id"].endswith("=train")


def test_a_second_project_is_given_the_step_that_the_workflow_lacks(toy):
    git(toy.root, "init", "-q")
    toy.write("requirements.txt", "torch")
    printed = []
    for name in ("one", "two"):
        toy.write(f"{name}/pyproject.toml", "[tool.ruff]")
        toy.write(f"{name}/.gitignore", "# /results/nightly/")
        toy.bench.folder = toy.write(f"{name}/train.py", LOOP).parent
        printed.append(
            toy.bench("init", "--step", "__main__:step", sys.executable, "train.py").stdout
        )
    assert "add a step" not in printed[0] and 'working-directory: "two"' in printed[1]
    workflow = (toy.root / ".github/workflows/trainbench.yml").read_text()
    assert "  pip install -r ../requirements.txt\n" in workflow
    assert "/results/nightly/" in (toy.root / "one/.gitignore").read_text().splitlines()


def init(toy, *options, imports=""):
    git(toy.root, "init", "-q")
    toy.write("train.py", imports + LOOP.replace("500", "100"))
    return toy.bench("init", *options, "--step", "__main__:step", sys.executable, "train.py")


@pytest.mark.parametrize(
    ("files", "runner", "line"),
    [
        ({}, "hosted", f"pip install jinja2=={version('jinja2')}"),  # It brings MarkupSafe along.
        ({"requirements.txt": "rich"}, "gpu", "pip install -r requirements.txt jinja2"),
        ({"pyproject.toml": '[project]\ndependencies = ["Jinja2>=3"]'}, "gpu", "pip install -e ."),
        ({"uv.lock": ""}, "hosted", "uv sync --locked --active --inexact"),
    ],
)
def test_the_workflow_installs_what_the_job_loaded_and_needs_no_setting(toy, files, runner, line):
    for name, text in files.items():
        toy.write(name, text)
    done = init(toy, "--runner", runner, "--source", "https://h.test/t", imports="import jinja2\n")
    assert "It ran to its end: set-up" in done.stdout and "for a pass" in " ".join(
        done.stdout.split()
    )
    path = toy.root / ".github/workflows/trainbench.yml"
    workflow = path.read_text()
    assert f" {line}\n" in workflow and 'ADDRESS: "https://h.test/t"' in workflow
    assert ("runs-on: [self-hosted" in workflow) == (runner == "gpu") and "vars." not in workflow
    path.write_text(workflow.replace("# container:", "container:"))
    (toy.root / ".trainbench").symlink_to(ROOT)
    subprocess.run([Path(sys.executable).with_name("actionlint")], cwd=toy.root, check=True)


def test_a_failed_import_is_said_first(toy):
    done = init(toy, imports="import not_installed\n")
    assert done.returncode == 2 and not (toy.root / "trainbench.toml").exists()
    first = done.stderr[done.stderr.index("bench: ") :].splitlines()[0]
    assert "cannot import" in first and "'not_installed'" in first


@pytest.mark.parametrize(
    "remote",
    ["https://me:secret@h.test/o/t.git", "git@h.test:o/t.git", "ssh://git@h.test:22/o/t.git"],
)
def test_a_copys_origin_is_an_address_that_needs_no_key_and_holds_no_password(toy, remote):
    toy.write("ci/origin", (ROOT / "ci/origin").read_text())
    toy.commit()
    git(toy.root, "remote", "add", "origin", remote)
    address, commit = subprocess.check_output(["bash", toy.root / "ci/origin"], text=True).split()
    assert (address, len(commit)) == ("https://h.test/o/t.git", 40)


def test_the_readme_has_the_line_that_a_missing_library_asks_for():
    packages = subprocess.check_output([ROOT / "ci/wheel/toolchain", "--packages"], text=True)
    readme = " ".join((ROOT / "README.md").read_text().replace("\\\n", " ").split())
    assert f"sudo apt install {packages.strip()} pip install" in readme
