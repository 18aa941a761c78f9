"""Both sides keep what they compile, and neither spoils the other's or the user's."""

import subprocess
import sys

import pytest

# This builds as torch.utils.cpp_extension.load does: in a folder that has only the extension's
# name, and again whenever the recipe, which holds the source's absolute path, has changed.
LOAD = """
from pathlib import Path
recipe = f"{Path('kernel.cpp').resolve()} {sys.argv[2:]}"
folder = Path(os.environ["TORCH_EXTENSIONS_DIR"], "kernel")
folder.mkdir(parents=True, exist_ok=True)
if not (folder / "build.ninja").exists() or (folder / "build.ninja").read_text() != recipe:
    (folder / "build.ninja").write_text(recipe)
    print(recipe, file=open(sys.argv[1], "a"), flush=True)
"""
BRIEFLY = ("--step", "train:step", "--steps", 3, "--scale", "smoke", "--threshold", "1000%")


@pytest.fixture
def log(sleeper):
    path = sleeper.top / "builds"
    path.touch()
    return path


@pytest.mark.parametrize("reference", ["commit", "script"])
def test_each_side_builds_an_extension_once_and_the_users_build_stays(sleeper, log, reference):
    sleeper.script(1, setup=f"{LOAD}\nif 'TRAINBENCH' not in os.environ: sys.exit()")
    sleeper.branch()
    sleeper.write("train.py", (sleeper.root / "train.py").read_text() + "changed = True\n")
    script = f"TORCH_EXTENSIONS_DIR={sleeper.top / 'extensions'} {sys.executable} train.py {log}"
    against = {"commit": ("--against", "main"), "script": ("--against-script", f"{script} -O3")}
    subprocess.run(script, shell=True, cwd=sleeper.root, check=True)
    run = sleeper.bench.run(
        "--script", script, *against[reference], *BRIEFLY, "--allow-writes", log
    )
    assert run.evidence() == {"paired"}, run.out + run.err
    subprocess.run(script, shell=True, cwd=sleeper.root, check=True)
    users, others = log.read_text().splitlines()
    assert users != others


def test_a_cache_inside_the_project_serves_both_sides(sleeper):
    entry = f"{'0' * 64}/kernel.json"
    sleeper.ignore("cache/")
    sleeper.write("cache/notes", "")
    setup = f"""
from pathlib import Path
entry = Path(os.environ["TRITON_CACHE_DIR"], "{entry}").with_stem(Path.cwd().name)
entry.parent.mkdir(exist_ok=True)
entry.touch()
"""
    sleeper.script(1, setup=setup)
    sleeper.branch()
    sleeper.script(1, setup=setup + "changed = True")
    script = f"TRITON_CACHE_DIR=cache {sys.executable} train.py"
    sleeper.gate("--script", script, *BRIEFLY)
    assert len(list(sleeper.root.glob("cache/*/*.json"))) == 2
