import json
import sys

from conftest import git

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
    assert "run: pip install -r ../requirements.txt\n" in workflow
    assert "/results/nightly/" in (toy.root / "one/.gitignore").read_text().splitlines()
