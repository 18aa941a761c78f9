"""Repositories as people have them. Each is gated, and left exactly as it was."""

import hashlib
import json
import shlex
import subprocess

import pytest
from conftest import assert_refused, git
from toy_project import SLOW_A


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and not p.name.startswith("record"))
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.fixture
def branched(toy):
    """main has moved on since the slow branch left it."""
    toy.edit()
    toy.commit()
    git(toy.root, "config", "uploadpack.allowFilter", "true")
    git(toy.root, "branch", "slow")
    toy.write("README", "later")
    toy.commit()
    git(toy.root, "switch", "-q", "slow")
    toy.edit(seconds=SLOW_A)
    toy.commit()
    return toy


def gate_in(toy, folder, *arguments):
    before = contents(folder) | contents(toy.root)
    toy.bench.folder = folder
    run = toy.run(*arguments)
    assert contents(folder) | contents(toy.root) == before
    assert (run.exit, run.evidence()) == (1, {"paired"}), run.out + run.err


@pytest.mark.parametrize(
    "options", [["--filter=blob:none"], ["--filter=tree:0"], ["--depth=1", "--no-single-branch"]]
)
def test_a_clone_that_lacks_the_old_commit_fetches_it_into_the_cache(branched, options):
    clone = branched.root.parent / "clone"
    git(branched.root, "clone", "-q", *options, branched.root.as_uri(), clone)
    gate_in(branched, clone, "--against", "origin/main")


def test_a_shallow_clone_replays_its_baselines_commit(toy):
    toy.edit()
    toy.commit()
    toy.bench.accept(toy.run())
    toy.edit(seconds=SLOW_A)
    toy.commit()
    clone = toy.root.parent / "clone"
    git(toy.root, "clone", "-q", "--depth=1", toy.root.as_uri(), clone)
    toy.bench.env["TRAINBENCH_CACHE"] += "-empty"
    gate_in(toy, clone)


def test_a_worktree_and_its_subfolder_are_gated(branched):
    tree = branched.root.parent / "tree"
    git(branched.root, "worktree", "add", "-q", "--detach", tree, "slow")
    gate_in(branched, tree, "--against", "main")
    (tree / "new").mkdir()
    branched.command = branched.command.replace("toy.py", "../toy.py")
    gate_in(branched, tree / "new", "--against", "main")


def test_a_submodule_is_as_the_old_commit_had_it(toy):
    library = toy.root.parent / "library"
    library.mkdir()
    (library / "cost.py").write_text("COST = 1")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        git(library, *words)
    toy.edit("from library.cost import COST as SLOWDOWN")
    toy.commit()
    git(toy.root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "library")
    toy.commit()
    toy.write("library/cost.py", "COST = 3")
    gate_in(toy, toy.root, "--against", "main")


def test_a_run_from_a_hook_leaves_the_repository_alone(branched):
    tree, remote = branched.root.parent / "tree", branched.root.parent / "remote.git"
    git(branched.root, "init", "-q", "--bare", remote)
    git(branched.root, "worktree", "add", "-q", "-b", "pushed", tree, "slow")
    words = [branched.bench.program, "run", "--all", "--worker", branched.command]
    words += ["--against", "main", "--build", "git init -q built", "--out", "record.json"]
    hook = branched.write(".git/hooks/pre-push", f"#!/bin/sh\n{shlex.join(map(str, words))}\n")
    hook.chmod(0o755)
    before = contents(branched.root) | contents(tree)
    push = ["git", "push", remote, "pushed"]
    pushed = subprocess.run(push, cwd=tree, env=branched.bench.env, capture_output=True, text=True)
    assert pushed.returncode != 0 and "FAILED: 1 case regressed" in pushed.stdout
    assert contents(branched.root) | contents(tree) == before


def test_a_path_through_a_link_to_the_project_names_the_old_commits_file(toy):
    toy.edit()
    toy.write("settings.json", "{}")
    toy.commit()
    toy.write("settings.json", json.dumps({"seconds": SLOW_A}))
    link = toy.root.parent / "link"
    link.symlink_to(toy.root)
    toy.command += f" {link}/settings.json"
    assert toy.run("--against", "main").exit == 1


def test_a_submodule_that_is_initialised_later_reaches_the_old_side(toy):
    library = toy.root.parent / "library"
    library.mkdir()
    (library / "cost").write_text("1")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        git(library, *words)
    toy.edit("SLOWDOWN = next((int(p.read_text()) for p in Path().glob('library/cost')), 3)")
    toy.commit()
    submodule = ["-c", "protocol.file.allow=always", "submodule", "-q"]
    git(toy.root, *submodule, "add", library, "library")
    toy.commit()
    git(toy.root, *submodule, "deinit", "library")
    assert toy.run("--against", "main").exit == 0
    git(toy.root, *submodule, "update", "--init")
    toy.write("library/cost", "2")
    assert toy.run("--against", "main").exit == 1


def test_a_subfolders_own_baselines_of_another_kind_do_not_hide_ours(toy):
    toy.accept()
    toy.commit()
    toy.edit(seconds=SLOW_A)
    toy.bench.folder = toy.write("experiments/baselines/resnet-50.json", "{}").parent.parent
    toy.command = toy.command.replace("toy.py", "../toy.py")
    assert toy.run().exit == 1


@pytest.fixture
def foreign(sleeper):
    """Git has this switch for its own tests, which cannot count on root either."""
    sleeper.branch()
    sleeper.bench.env |= {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "GIT_CONFIG_GLOBAL": "/dev/null",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "safe.directory",
        "GIT_CONFIG_VALUE_0": "/another/project",
    }
    return sleeper


@pytest.mark.parametrize(
    "command",
    [
        "run",
        "run --against main",
        "run --command true --against main",
        "explain",
        "bisect --good main",
        "init --script 'python train.py' --name other",
    ],
)
def test_another_users_repository_gets_gits_own_remedy(foreign, command):
    remedy = f"git config --global --add safe.directory {foreign.root}"
    assert_refused(foreign.bench(*shlex.split(command)), "another user", remedy)


def test_a_safe_directory_from_the_environment_reaches_git(foreign):
    foreign.bench.env["GIT_CONFIG_VALUE_0"] = "*"
    run = foreign.bench.run("--against", "main", "--scale", "smoke", "--threshold", "1000%")
    assert run.exit == 0, run.out + run.err
