"""Records the profiles that test_recorded_profiles.py diagnoses.

Usage: record_profiles.py BUILD [NAME...]

Run it with the Python of `ci/environment tools`, on a quiet machine, after a change to a script or
to what the profiler collects. BUILD is the folder that `ci/build all` prints. Without names, it
records every profile. The tests then say whether each recording shows its planted cause.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
PROFILES = Path(__file__).resolve().parent / "profiles"
SCRIPTS = {
    path.name: path
    for path in [
        *(TESTS / "python/scripts").glob("*.py"),
        TESTS / "suite/simulator/job.py",
        TESTS / "suite/simulator/simulated.py",
    ]
}
CAUSES = {  # Each value is a part of the finding's message.
    "slow_line": "not the model's arithmetic",
    "file_writes": "on each step",
    "float64": "in float64",
    "padding": "padded to 160",
    "unused_gradients": "for backbone",
    "repeated_work": "in an earlier step",
    "repeated_backward": "the same graph",
    "discarded_results": "never read",
    "recomputation": "forward pass again",
    "unfused_attention": "attention",
    "growing_step": "aten::cat copies more",
    "graph_kept": "in history",
    "recompilation": "size mismatch",
    "too_many_threads": "32 threads on 1 usable core",
    "anomaly_mode": "anomaly detection is on",
}
MISTAKES = [
    "host_reads",
    "op_loop",
    "upscaled_input",
    "data_stall",
    "repeated_batches",
    "mixed_layout",
    "garbage_collection",
]
COMMANDS = {
    **{
        f"{kind}-{form}": f"causes.py {kind} {form}"
        for kind in CAUSES
        for form in ("slow", "cured")
    },
    **{kind: f"mistakes.py {kind}" for kind in MISTAKES},
    "slow_module": "causes.py one_slow_module slow",
    "mistakes-cured": "mistakes.py cured",
    "validation": "validation.py",
    "validation-with-gradients": "validation.py forgot_no_grad",
    "validation-cured": "validation.py cured",
    "frozen_backbone": "loops.py frozen_backbone",
    "device-fed": "job.py --load 0.08 --device 0.1",
    "device-loader": "job.py --load 0.08 --device 0.02",
    "device-host": "job.py --host 0.08 --device 0.02",
    "device-read": "job.py --host 0.04 --device 0.08 --read",
}
KEPT = ("status", "seconds", "samples", "tokens", "work", "coverage", "profile")


def trimmed(value):
    """Rounds the numbers, and leaves out the timelines, which no diagnosis reads."""
    if isinstance(value, dict):
        return {k: trimmed(v) for k, v in value.items() if k != "timeline"}
    if isinstance(value, list):
        return [trimmed(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.3g}")
    return value


def measure(build, words, folder):
    def bench(*arguments):
        variables = {
            "OMP_NUM_THREADS": "1",
            "SIM_CARD": str(folder / "card"),
            "TRAINBENCH_BUILD": str(build),
        }
        script = ["--script", f"{sys.executable} {words}", "--steps", "10", "--json"]
        command = [build / "bench", *arguments, *script]
        return json.loads(subprocess.check_output(command, cwd=folder, env=os.environ | variables))

    [case] = bench("run", "--no-baseline", "--scale", "smoke")["cases"]
    undisturbed = case["profile"].get("undisturbed", {})
    if undisturbed.get("trials"):  # Only `bench explain` measures what a slow setting costs.
        undisturbed["trials"] = bench("explain")["cases"][0]["undisturbed"]["trials"]
    return {field: case[field] for field in KEPT if field in case}


def main(build, *names):
    with tempfile.TemporaryDirectory() as folder:
        for script in SCRIPTS.values():
            shutil.copy(script, folder)
        Path(folder, "card").touch()
        for name in names or COMMANDS:
            case = {"id": name} | measure(Path(build).resolve(), COMMANDS[name], Path(folder))
            device = "sim:0" if name.startswith("device-") else "cpu"
            record = {"format": 1, "environment": {"device": device}, "cases": [trimmed(case)]}
            (PROFILES / f"{name}.json").write_text(json.dumps(record, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
