"""A secret is planted in each way that text enters a run, and is found in no output."""

import random
import shlex
import string

import pytest
from sleeper import job

FLAGS = ["--token", "--hf-token", "--api_key", "--db-password", "--wandb.apiKey", "--client-secret"]
VARIABLES = ["HF_TOKEN", "WANDB_API_KEY", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "MY_SERVICE_KEY"]
WAYS = [
    "flag",
    "equals",
    "setting",
    "url",
    "variable",
    "expanded",
    "job",
    "dotenv",
    "module",
    "source",
    "named",
    "build",
    "environment",
    "reason",
]


def planted_secrets(seed):
    chance = random.Random(seed)
    letters = string.ascii_letters + string.digits
    # A writer that escapes these characters must not make a secret unrecognisable first.
    return {
        way: "".join(chance.choices(letters, k=14)) + chance.choice("_-+~") + f"{seed}Zz"
        for way in WAYS
    }, chance


@pytest.mark.parametrize("seed", range(2))
def test_no_output_holds_a_planted_secret(sleeper, seed):
    secret, chance = planted_secrets(seed)
    bench, night = sleeper.bench, sleeper.top / "night"
    flags, variables = chance.sample(FLAGS, 5), chance.sample(VARIABLES, 3)
    bench.env |= {variables[0]: secret["variable"], "NO_HINT": secret["expanded"]}
    sleeper.ignore(".env", "local.py")
    sleeper.write(".env", f"{variables[1]}={secret['dotenv']}\n")
    slow_line = f"def fetch(fails): time.sleep(0.02); assert not fails, '{secret['source']}'[:3]"
    sleeper.write("local.py", f"import time\nAPI_KEY = '{secret['module']}'\n{slow_line}\n")
    command = (
        f"{variables[2]}={secret['setting']} python train.py {flags[0]} {secret['flag']} "
        f"{flags[1]}={secret['equals']} {flags[2]} $NO_HINT --db db://me:{secret['url']}@host/db"
    )
    shows = f"*sys.argv[2::3], os.environ['{variables[0]}'], os.environ.get('{variables[2]}')"
    shows += f", open('.env').read().split('=')[1], local.API_KEY, dict(token='{secret['named']}')"
    setup = f"import local\nprint({shows}, sys.argv)"
    # The last of these stands for a token that the script has fetched from somewhere else.
    setup = setup.replace(f"'{secret['named']}'", f"'{secret['named'][::-1]}'[::-1]")
    sleeper.jobs(job(script=f"python train.py {flags[3]} {secret['job']}"))
    sleeper.script(3, setup)
    sleeper.branch()
    said, kept = [], []

    def call(*arguments, status):
        finished = bench(*arguments)
        said.append(finished.stdout + finished.stderr)
        assert finished.returncode == status, said[-1]
        kept.extend(file.read_text() for file in night.glob("*"))

    script = ("--script", command, "--step", "train:step", "--steps", 10)
    build = ("--build", f"true {flags[4]} {secret['build']}")
    environment = ("--environment", f"TOKEN={secret['environment']} true")
    record = night / "record.json"
    sleeper.script(3, setup, "local.fetch(False)")
    sleeper.commit()
    call("nightly", *script, *build, *environment, "--against", "main", "--out", night, status=1)
    assert "local.py:3" in said[-1]
    call("explain", record, status=0)
    call("accept", record, "--reason", f"see ?token={secret['reason']}", status=0)
    call("baseline", "save", record, status=0)
    for form in ("csv", "gbench", "brief"):
        call("export", record, "--format", form, status=0)

    sleeper.script(3, setup, "local.fetch(i > 3)")
    call("run", "--out", record, status=3)
    call("run", *script, "--no-baseline", "--out", record, status=3)
    assert "AssertionError" in said[-1]
    call("run", "--script", f"{command} | tee", status=2)

    sleeper.script(3, "import local", "i > 20 and sys.exit()")
    (sleeper.root / "trainbench.toml").unlink()
    call("init", *script, status=0)

    stored = [*sleeper.root.glob("baselines/*/*"), sleeper.root / "trainbench.toml"]
    everything = "\n".join(said + kept + [file.read_text() for file in stored])
    assert [way for way in WAYS if secret[way][:12] in everything] == []


def test_a_new_token_keeps_the_baseline_and_the_command_that_reproduces_a_run_works(sleeper):
    def run(token):
        command = f"python train.py --tokenizer gpt2-medium --mask-token 103 --hf-token {token}"
        return sleeper.bench.run("--script", command, "--step", "train:step", "--steps", 10)

    check = "assert sys.argv[-1].startswith('valid')"
    sleeper.script(3, check)
    sleeper.commit()
    sleeper.bench.accept(run("valid-until-May"))
    sleeper.script(30, check)
    [(name, verdict)] = run("valid-until-June").verdicts().items()
    assert verdict["verdict"] == "regressed" and "gpt2-medium_--mask-token_103" in name
    again = shlex.split(verdict["reproduce"])[2:]
    assert "HF_TOKEN" in sleeper.bench.run(*again).err
    sleeper.bench.env["HF_TOKEN"] = "valid-until-July"
    assert sleeper.bench.run(*again).exit == 1


def test_a_committed_line_is_quoted_although_an_ignored_copy_has_it_too(sleeper):
    sleeper.ignore("scratch/")
    sleeper.branch()
    sleeper.script(3, each="time.sleep(0.03)")
    sleeper.write("scratch/copy.py", (sleeper.root / "train.py").read_text())
    assert "`time.sleep(0.03)`" in sleeper.gate().text
