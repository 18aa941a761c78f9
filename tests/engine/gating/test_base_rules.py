"""A change is judged by the stricter of its own rules and its base's."""

import json

import pytest
from conftest import assert_refused
from sleeper import job
from toy_project import SLOW_A

SLOW = 30


def set_policy(project, **rule):
    rules = [{"case": "*", "reason": "noisy"} | rule]
    project.write("baselines/policy.json", json.dumps({"rules": rules}))


LOOSENINGS = {
    "policy threshold": lambda project: set_policy(project, threshold="5000%"),
    "mute": lambda project: set_policy(project, mute=True),
    "job threshold": lambda project: project.jobs(job(more='threshold = "5000%"')),
    "budget and time-out": lambda project: project.jobs(
        job(more='budget = "1ms"\ntimeout = "1ms"')
    ),
    "filter": lambda project: project.jobs(job(more='filter = "nothing"')),
}


@pytest.mark.parametrize("loosen", LOOSENINGS.values(), ids=LOOSENINGS)
def test_a_change_cannot_loosen_its_own_gate(sleeper, loosen):
    sleeper.branch()
    sleeper.script(SLOW)
    loosen(sleeper)
    run = sleeper.gate()
    assert run.exit == 1 and "merged" in run.text, run.out


def test_a_moved_project_file_is_held_to_its_old_command_and_threshold(sleeper):
    sleeper.script("int(sys.argv[1])")
    sleeper.write("ml/trainbench.toml", job(script="python ../train.py 3"))
    (sleeper.root / "trainbench.toml").unlink()
    sleeper.branch()
    (sleeper.root / "ml/trainbench.toml").unlink()
    sleeper.jobs(job(script=f"python train.py {SLOW}", more='threshold = "5000%"'))
    assert sleeper.gate().exit == 1


def test_neither_a_new_name_nor_a_broken_base_file_voids_the_rules(sleeper):
    sleeper.branch()
    sleeper.script(SLOW)
    sleeper.jobs(job("renamed", more='threshold = "5000%"'))
    assert sleeper.gate("--job", "renamed").exit == 1
    sleeper.script(3)
    sleeper.jobs(job(more="unknown = 1"))
    sleeper.merge()
    sleeper.script(SLOW)
    sleeper.jobs(job(more='threshold = "5000%"'))
    assert sleeper.gate("--steps", 10).exit == 1


def test_a_change_cannot_time_fewer_steps(sleeper):
    sleeper.branch()
    sleeper.script(3, each="if i == 8: time.sleep(0.3)")
    sleeper.jobs(job(steps=3))
    assert sleeper.gate().exit == 1


def test_a_merged_rule_counts_and_a_change_may_tighten_it(sleeper):
    set_policy(sleeper, threshold="5000%")
    sleeper.branch()
    sleeper.script(SLOW)
    assert sleeper.gate().exit == 0
    sleeper.jobs('baselines = "elsewhere"\n', job())
    assert sleeper.gate().exit == 1


def test_a_renamed_job_and_a_dropped_value_are_lost_until_they_are_accepted(sleeper):
    loose = 'threshold = "5000%"\n'
    sweep = "python train.py {size}"
    sleeper.jobs(loose, job(), job("sweep", sweep, more="axes.size = [1, 2]"))
    sleeper.branch()
    sleeper.jobs(loose, job("renamed"), job("sweep", sweep, more="axes.size = [1]"))
    run = sleeper.gate()
    lost = {id_ for id_, verdict in run.verdicts().items() if verdict["verdict"] == "missing"}
    assert (run.exit, lost) == (3, {"job/train", "job/sweep/size=2"})
    assert sleeper.bench("accept", run.path, "--reason", "tidying").returncode == 0
    assert sleeper.gate().exit == 0


def test_a_night_misses_a_deleted_job_until_that_is_accepted(sleeper):
    loose = 'threshold = "5000%"\n'
    sleeper.jobs(loose, job(), job("other"))
    sleeper.commit()
    sleeper.bench.accept(sleeper.bench.run())
    sleeper.jobs(loose, job("other"))
    run = sleeper.bench.run()
    assert run.exit == 3 and "its job, train, is gone" in run.text
    assert sleeper.bench("accept", run.path, "--reason", "unused").returncode == 0
    assert sleeper.bench.run().exit == 0


def test_an_acceptance_has_a_ceiling_and_ends_when_it_is_merged(toy):
    def gate(seconds):
        toy.edit(seconds=SLOW_A | {"a": seconds})
        toy.commit()
        return toy.run("--against", base)

    toy.edit(seconds=SLOW_A | {"a": 0.03})
    toy.commit()
    base = toy.head()
    red = gate(0.06)
    assert red.exit == 1 and f"accept {red.path} --reason" in red.out
    assert "bench accept" in toy.bench("export", red.path, "--format", "markdown").stdout
    assert_refused(toy.bench("accept", red.path, "--reason", " "), "--reason")
    assert toy.bench("accept", red.path, "--reason", "a deeper model").returncode == 0

    green = gate(0.06)
    assert green.exit == 0 and "accepted" in green.record["outcome"]["headline"]
    assert "a deeper model" in green.text
    assert_refused(toy.bench("accept", green.path, "--reason", "again"), "no regression")
    beyond = gate(0.09)
    assert beyond.exit == 1 and "that was accepted" in beyond.text

    base = toy.head()
    [file] = (toy.root / "baselines/accepted").iterdir()
    file.rename(file.with_name("renamed.json"))
    assert gate(0.12).exit == 1


def test_shards_of_which_only_some_were_gated_are_refused(toy):
    toy.accept()
    shards = [toy.run("--shard", "1/2").path, toy.run("--shard", "2/2", "--no-baseline").path]
    assert_refused(toy.bench("merge", *shards, "--out", "record-all.json"), "did not use")


def test_a_rule_under_a_misspelt_key_is_pointed_out(toy):
    toy.edit()
    toy.write("baselines/policy.json", '{"rules": [], "rule": [{}], "comment": "ours"}')
    text = toy.run().text
    assert '"rule"' in text and "comment" not in text


def test_the_headline_says_when_a_pass_is_worth_little(toy):
    toy.accept()
    toy.commit()
    assert "same code" in toy.run("--against", "main").record["outcome"]["headline"]
    assert "stored times" in toy.run("--no-replay").record["outcome"]["headline"]


def test_a_run_of_many_jobs_starts_at_once_and_is_unfinished_when_stopped(sleeper):
    sleeper.jobs(*(f'jobs.j{n}.command = "true {n}"\n' for n in range(300)))
    process = sleeper.bench.start("run", "--out", "record.json")
    next(line for line in process.stderr if "j1:" in line)
    process.terminate()
    process.communicate()
    record = json.loads((sleeper.root / "record.json").read_text())
    assert record["cases"] and not record["complete"] and record["outcome"]["exit"] == 3
