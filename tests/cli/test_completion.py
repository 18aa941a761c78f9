import subprocess

import pytest
from conftest import git


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("bi", "bisect"),
        ("baseline re", "rename remove"),
        ("run --against-s", "--against-script"),
        ("run --require ''", "paired stored"),
        ("export x.json --format j", "junit"),
        ("tune --job ''", "small large"),
        ("tune --lever fus", "fused_optimizer"),
        ("bisect --good re", "release"),
        ("run --out ''", ""),
    ],
)
def test_bash_offers_what_could_come_next(bench, typed, offered):
    (bench.folder / "trainbench.toml").write_text(
        "jobs.small.script = 'a'\njobs.large.script = 'b'"
    )
    git(bench.folder, "init", "-q", "-b", "release")
    git(bench.folder, "commit", "-qm", "first", "--allow-empty")
    script = f"""eval "$(bench completion bash)"
        COMP_WORDS=(bench {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _bench; echo "${{COMPREPLY[@]}}" """
    variables = bench.env | {"PATH": f"{bench.program.parent}:{bench.env['PATH']}"}
    printed = subprocess.check_output(
        ["bash", "-c", script], cwd=bench.folder, env=variables, text=True
    )
    assert printed.strip() == offered
