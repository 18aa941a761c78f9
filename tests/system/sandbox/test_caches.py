"""A cache keeps what its own program writes, and protects whatever else lies in its folder."""

import os
import sys
import textwrap

import pytest
from ways import each_way

pytestmark = each_way
BLOB = "0123456789abcdef" * 4


@pytest.fixture
def scratch(bench, way):
    folder = bench.folder / "scratch"
    bench.folder /= "project"
    for made in (folder, bench.folder):
        made.mkdir()
    bench.env = {name: value for name, value in bench.env.items() if not name.startswith("HF_")}
    bench.env["TRAINBENCH_PROTECTION"] = way
    return folder


def launch(bench, folder, code):
    """Runs the code in the folder, and checks that it reaches its end."""
    done = bench.folder / "done"
    done.write_text("")
    lines = ["import os, shutil", "from pathlib import Path", f"os.chdir({str(folder)!r})"]
    lines += [textwrap.dedent(code), f"Path({str(done)!r}).write_text('yes')"]
    (bench.folder / "job.py").write_text("\n".join(lines))
    finished = bench("explain", "--script", f"{sys.executable} job.py", "--allow-writes", done)
    assert done.read_text() == "yes", finished.stdout + finished.stderr


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_text()
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize(
    ("variable", "inside"),
    [("TRANSFORMERS_CACHE", ""), ("HF_HOME", "datasets"), ("TRITON_CACHE_DIR", "")],
)
def test_checkpoints_in_a_folder_that_is_named_as_a_cache_survive(bench, scratch, variable, inside):
    bench.env[variable] = str(scratch)
    names = [
        "latest.pt",
        "best.pt",
        "old.pt",
        "run/checkpoint-1/weights",
        "run/checkpoint-2/weights",
    ]
    write(scratch / inside, {name: f"the real {name}" for name in names})
    before = contents(scratch)
    code = """
        Path("latest.pt").write_text("overwritten")
        os.remove("old.pt")
        os.rename("best.pt", "previous.pt")
        Path("best.tmp").write_text("new")
        os.replace("best.tmp", "best.pt")
        shutil.rmtree("run/checkpoint-1")
        shutil.move("run/checkpoint-2", "run/checkpoint-1")
        os.makedirs("run/checkpoint-3")
        Path("run/checkpoint-3/weights").write_text("new")
        assert sorted(os.listdir()) == ["best.pt", "latest.pt", "previous.pt", "run"]
        assert Path("previous.pt").read_text() == "the real best.pt"
    """
    launch(bench, scratch / inside, code)
    assert contents(scratch) == before


def test_a_download_from_the_hub_is_kept(bench, scratch):
    bench.env["HF_HOME"] = str(scratch)
    code = f"""
        for folder in ("blobs", "refs", "snapshots/abc"):
            os.makedirs(f"hub/models--org--name/{{folder}}")
        os.chdir("hub/models--org--name")
        Path("blobs/{BLOB}.incomplete").write_text("weights")
        shutil.move("blobs/{BLOB}.incomplete", "blobs/{BLOB}")
        os.symlink("../../blobs/{BLOB}", "snapshots/abc/model.safetensors")
        Path("refs/main").write_text("abc")
    """
    launch(bench, scratch, code)
    model = scratch / "hub/models--org--name"
    assert {name: text for name, text in contents(model).items() if text} == {
        f"blobs/{BLOB}": "weights",
        "snapshots/abc/model.safetensors": "weights",
        "refs/main": "abc",
    }
    assert (model / "snapshots/abc/model.safetensors").is_symlink()


@pytest.mark.parametrize(
    ("flag", "settings"),
    [("--script", "{}"), ("--script", "nice env -u HF_HOME {}"), ("--command", "{}")],
)
def test_a_cache_that_the_command_names_is_as_one_that_is_exported(bench, scratch, flag, settings):
    kept = {
        "TRITON_CACHE_DIR": f"{BLOB}/kernel.json",
        "HF_HUB_CACHE": f"models--org--name/blobs/{BLOB}",
        "XDG_CACHE_HOME": "matplotlib/fontlist-1.json",
    }
    for name in ("TRITON_CACHE_DIR", "HF_HUB_CACHE"):
        bench.env[name] = str(scratch / "overridden")
    writes = [f"mkdir -p $(dirname ${n}/{f}); touch ${n}/{f} ${n}/last.pt" for n, f in kept.items()]
    (bench.folder / "job.sh").write_text("\n".join(writes))
    words = settings.format(" ".join(f"{name}=../scratch/{name}" for name in kept))
    bench.run(flag, f"{words} sh job.sh", "--scale", "smoke")
    files = {path for path in scratch.rglob("*") if path.is_file()}
    assert files == {scratch / name / file for name, file in kept.items()}


def test_saving_a_model_over_its_snapshot_leaves_the_blob_alone(bench, scratch):
    bench.env["HF_HUB_CACHE"] = str(scratch)
    write(scratch, {f"models--org--name/blobs/{BLOB}": "pretrained"})
    snapshot = scratch / "models--org--name/snapshots/abc"
    snapshot.mkdir(parents=True)
    for name in ("written", "replaced"):
        (snapshot / name).symlink_to(f"../../blobs/{BLOB}")
    before = contents(scratch)
    code = f"""
        Path("written").write_text("tuned")
        assert Path("../../blobs/{BLOB}").read_text() == "tuned"
        os.remove("replaced")
        Path("replaced").write_text("tuned")
        Path("optimizer.pt").write_text("new")
    """
    launch(bench, snapshot, code)
    assert contents(scratch) == before and (snapshot / "replaced").is_symlink()


def test_the_private_copy_of_a_sparse_file_stays_sparse(bench, scratch):
    with open(scratch / "table", "wb") as file:
        os.pwrite(file.fileno(), b"middle", 1 << 27)
        file.truncate(1 << 28)
    if (scratch / "table").stat().st_blocks > 1 << 13:
        pytest.skip("this disk has no sparse files")
    code = """
        file = os.open("table", os.O_RDWR)
        os.write(file, b"start")
        assert os.pread(file, 6, 1 << 27) == b"middle"
        assert os.fstat(file).st_size == 1 << 28 and os.fstat(file).st_blocks <= 1 << 13
    """
    launch(bench, scratch, code)
    with open(scratch / "table", "rb") as file:
        assert file.read(5) == bytes(5)
