"""How long a user waits: for a verdict, for every suite, and as runs and histories grow."""

import json
import random
import shutil
import sys
from datetime import date, timedelta
from pathlib import Path
from statistics import median

from programs import BUILD, ROOT, Lines, timed

BENCH = BUILD / "bench"


def ratios(pairs: list[tuple[float, float]]) -> str:
    each = [ours / theirs for ours, theirs in pairs]
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    spread = f"{min(each):.2f} to {max(each):.2f}"
    return f"{median(each):.2f} ({spread} in {len(each)}); {ours:.1f} s over {theirs:.1f} s"


def script() -> Lines:
    """A plain run of each side comes before each verdict, and they are its yardstick."""
    shutil.copy(ROOT / "tests/benchmarks/speed/timed_job.py", ".")
    for model in ("dense", "convolutional"):
        old = [sys.executable, "timed_job.py", model]
        timed(BENCH, "run", "--script", " ".join(old), "--steps=2")  # compiles its modules
        for name, new in (("identical", old), ("a fifth slower", [*old, "slower"])):
            sides = ["--script", " ".join(new), "--against-script", " ".join(old)]
            pairs, records = [], []
            for _ in range(5):
                plain = timed(*old).seconds + timed(*new).seconds
                verdict = timed(BENCH, "run", "--json", *sides)
                pairs.append((verdict.seconds, plain))
                records.append(json.loads(verdict.output))
            cases = [record["cases"][0] for record in records]
            verdicts = [record["verdicts"][0] for record in records]
            yield (
                f"{model}, {name}, over plain runs: {ratios(pairs)}; "
                f"{median(case['seconds'] for case in cases) * 1e3:.0f} ms steps of "
                f"{cases[0]['work']['ops']:.0f} operators; "
                f"{[len(case['launches']) for case in cases]} launch pairs; "
                f"{[(v['verdict'], round(v['ratio'], 2), v.get('location')) for v in verdicts]}"
            )


def budget() -> Lines:
    cases = ["--suite=glow", "--scale=full", "--axis=batch=16", "--device=cpu", "--no-baseline"]
    for _ in range(3):
        cost = timed(BENCH, "run", "--json", *cases, "--budget=20s")
        results = json.loads(cost.output)["cases"]
        have_times = sum(bool(case["seconds"]) for case in results)
        cut = sum("omitted" in case for case in results)
        yield f"{cost.seconds:.1f} s; {have_times} of {len(results)} timed, {cut} not fully checked"


def verdict() -> Lines:
    """The cases get as many units of work as make their median step about 20 ms."""
    worker = BUILD / "trial-worker"
    run = ["run", "--all", "--json", f"--worker={worker}"]
    usual = median(case["seconds"] for case in json.loads(timed(BENCH, *run).output)["cases"])
    units = str(round(10 * 0.02 / usual))
    flags = ["--benchmark_repetitions=10", "--benchmark_min_time=0.05s"]
    pairs, steps = [], []
    for _ in range(9):
        ours = timed(BENCH, *run, f"--against-worker={worker}", TRIAL_UNITS=units)
        theirs = sum(timed(worker, *flags, TRIAL_UNITS=units).seconds for _ in range(2))
        pairs.append((ours.seconds, theirs))
        steps += [case["seconds"] for case in json.loads(ours.output)["cases"]]
    yield f"{median(steps) * 1e3:.0f} ms steps, over two Google Benchmark runs: {ratios(pairs)}"


def everything() -> Lines:
    """It leaves out torch.compile's first compilation, which later runs find in a cache."""
    run = ["run", "--device=cpu", "--no-baseline"]
    timed(BENCH, *run, "--suite=frameworks", "--axis=framework=compile")
    yield f"every suite: {timed(BENCH, *run, '--all').seconds:.0f} s"


def harness() -> Lines:
    """Every case has the profile of a real one."""
    real = timed(BENCH, "run", "--json", "--suite=batch_size", "--scale=smoke", "--no-baseline")
    case = json.loads(real.output)["cases"][0]
    Path("profile.json").write_text(json.dumps({key: case[key] for key in ("work", "profile")}))

    def a_case(suites: int, cases: int) -> float:
        program = ROOT / "tests/benchmarks/speed/instant_worker.py"
        worker = f"{sys.executable} {program} {suites} {cases} profile.json"
        return timed(BENCH, "run", "--all", "--worker", worker).own_seconds / suites / cases

    for suites, cases in ((11, 60), (110, 6)):
        growth = median(a_case(suites, cases) / a_case(11, 6) for _ in range(3))
        yield f"its time a case in {suites} suites of {cases}, over 11 suites of 6: {growth:.2f}"


def write_nights(folder: Path, record: str) -> float:
    """A year of one record, with 3% of noise. Gives its megabytes."""
    folder.mkdir()
    today = json.loads(record)
    for night in range(365):
        text = record.replace(today["date"], f"{date(2026, 1, 1) + timedelta(night)}T02:00:00Z")
        for case in today["cases"]:
            if seconds := case["seconds"]:
                text = text.replace(repr(seconds), repr(seconds * random.gauss(1, 0.03)))
        (folder / f"{night}.json").write_text(text)
    return sum(file.stat().st_size for file in folder.iterdir()) / 1e6


def report() -> Lines:
    """The history holds brief records, as `bench nightly` keeps it."""
    timed(BENCH, "run", "--all", "--device=cpu", "--no-baseline", "--out=night.json")
    size = write_nights(
        Path("nights"), timed(BENCH, "export", "night.json", "--format=brief").output
    )
    cost = timed(BENCH, "report", "nights", "--record=night.json", "--out=report.html")
    yield f"on {size:.0f} MB of records: {cost.seconds:.1f} s and {cost.mebibytes:.0f} MiB"
