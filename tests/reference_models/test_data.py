import gzip
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import BUILD, assert_refused
from PIL import Image

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
RANDOM = np.random.default_rng(0)


def read(folder):
    path = folder.parent / f"{folder.name}.pt"
    subprocess.run([BUILD / "reference-dump", path, "data", folder], check=True)
    dump = torch.load(path, weights_only=False)
    return {split: [tensor.numpy() for tensor in dump[split]] for split in ("train", "test")}


def refuse(bench, folder, *words):
    assert_refused(bench("run", "--suite", "glow", "--data", folder), *words)


def write_cifar(folder):
    folder.mkdir(parents=True)
    records = RANDOM.integers(0, 256, (6, 2, 3073), dtype=np.uint8)
    records[..., 0] %= 10
    names = [f"data_batch_{i}.bin" for i in range(1, 6)] + ["test_batch.bin"]
    for name, batch in zip(names, records, strict=True):
        (folder / name).write_bytes(batch.tobytes())
    return records.reshape(12, -1)


def write_idx(folder, name="{}-{}-idx{}-ubyte", pack=bytes):
    folder.mkdir()
    images = RANDOM.integers(1, 256, (5, 28, 28), dtype=np.uint8)
    for split in ("train", "t10k"):
        pixels = struct.pack(">4I", 0x803, 5, 28, 28) + images.tobytes()
        (folder / name.format(split, "images", 3)).write_bytes(pack(pixels))
        labels = struct.pack(">2I", 0x801, 5) + bytes([3, 1, 4, 1, 5])
        (folder / name.format(split, "labels", 1)).write_bytes(pack(labels))
    return images


def test_cifar_planes_become_pixels_even_inside_the_archives_folder(tmp_path):
    records = write_cifar(tmp_path / "data" / "cifar-10-batches-bin")
    data = read(tmp_path / "data")
    pixels = records[:, 1:].reshape(12, 3, 32, 32).transpose(0, 2, 3, 1)
    assert (np.concatenate([data["train"][0], data["test"][0]]) == pixels).all()
    assert (data["train"][1] == records[:10, 0]).all()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("{}-{}-idx{}-ubyte", bytes),
        ("{}-{}-idx{}-ubyte.gz", gzip.compress),
        ("{}-{}.idx{}-ubyte", bytes),
        ("{}-{}-idx{}-ubyte.gz", bytes),  # as some browsers save it
    ],
)
def test_idx_is_padded_and_repeated_however_it_was_saved(tmp_path, name, pack):
    grey = write_idx(tmp_path / "data", name, pack)
    images, labels = read(tmp_path / "data")["train"]
    assert (images == np.pad(grey, [(0, 0), (2, 2), (2, 2)])[..., None]).all()
    assert list(labels) == [3, 1, 4, 1, 5]


@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist_reaches_its_target_unless_the_schedule_is_reversed(bench, tmp_path):
    (tmp_path / "data").symlink_to(FASHION_MNIST)
    assert list(read(tmp_path / "data")["train"][1][:10]) == [9, 0, 0, 3, 0, 2, 7, 2, 5, 5]
    axes = ["--axis", "schedule=triangle,reversed", "--axis", "layout=channels_last"]
    axes += ["--filter", "fp32"]
    run = bench.run("--suite", "time_to_accuracy", *axes, "--data", "data")
    assert "60,000 training" in run.record["environment"]["data"]
    right, wrong = run.record["cases"]
    counters = {counter["name"]: counter for counter in right["counters"]}
    assert counters["accuracy"]["value"] >= counters["target"]["value"] > 0.75
    assert len(counters["accuracy"]["curve"]) == 3 and counters["seconds_to_target"]["value"] > 0
    assert (run.exit, wrong["status"]) == (1, "invalid") and "the target is" in wrong["message"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_idx_file_is_named(bench, tmp_path, pack):
    write_idx(tmp_path / "data", pack=pack)
    victim = tmp_path / "data" / "t10k-images-idx3-ubyte"
    victim.write_bytes(victim.read_bytes()[:-30])
    refuse(bench, "data", victim.name, "cut short")


def test_truncated_missing_and_unknown_data_is_named(bench, tmp_path):
    refuse(bench, "absent", "does not exist")
    write_cifar(tmp_path / "data")
    (tmp_path / "data" / "data_batch_3.bin").write_bytes(bytes(4000))
    refuse(bench, "data", "data_batch_3.bin", "cut short")
    (tmp_path / "data" / "data_batch_2.bin").unlink()
    refuse(bench, "data", "data_batch_2.bin", "missing")
    (tmp_path / "empty").mkdir()
    refuse(bench, "empty", "no data that bench knows")


def write_classes(folder):
    """Every image of a class is one grey, in every form that such files take."""
    for name, grey in [("Katzen & Kätzchen", 60), ("dog", 180)]:
        inner = folder / name / "more"
        inner.mkdir(parents=True)
        plain = Image.new("RGB", (50, 37), (grey,) * 3)
        plain.save(folder / name / "rgb.png")
        plain.resize((9, 400)).save(folder / name / "IMG_1.JPG")
        plain.save(inner / "progressive.jpeg", progressive=True)
        plain.convert("L").save(inner / "grey.jpg")
        plain.convert("CMYK").save(inner / "print.jpg")
        plain.convert("LA").save(inner / "grey-alpha.PNG")
        plain.quantize().save(inner / "palette.png")
        plain.save(inner / "really-a-png.jpg", format="PNG")
        Image.new("RGBA", (32, 32), (grey, grey, grey, 128)).save(inner / "alpha.png")
        Image.fromarray(np.full((40, 40), grey * 257, np.uint16)).save(inner / "deep.png")
        for stray in (".DS_Store", "Thumbs.db", "._rgb.png", "notes.txt"):
            (folder / name / stray).write_text("not an image")
    for stray in ("__MACOSX/dog", ".ipynb_checkpoints"):
        (folder / stray).mkdir(parents=True)
        (folder / stray / "x.png").write_text("not an image")


@pytest.mark.parametrize(
    ("splits", "sizes"),
    [([""], [18, 2]), (["train", "val"], [20, 20]), (["Train", "Test"], [20, 20])],
)
def test_class_folders_load_as_people_have_them(tmp_path, splits, sizes):
    for split in splits:
        write_classes(tmp_path / "data" / split)
    data = read(tmp_path / "data")
    assert [len(labels) for _, labels in data.values()] == sizes
    for images, labels in data.values():
        assert np.abs(images - np.array([60, 180])[labels, None, None, None]).max() <= 2


def test_a_large_image_is_cropped_and_resized_as_pillow_does(tmp_path):
    picture = Image.fromarray(RANDOM.integers(0, 256, (90, 130, 3), dtype=np.uint8))
    for name in "ab":
        (tmp_path / "data" / name).mkdir(parents=True)
        picture.save(tmp_path / "data" / name / "x.png")
    expected = np.array(picture.crop((20, 0, 110, 90)).resize((32, 32), Image.BILINEAR), int)
    assert np.abs(read(tmp_path / "data")["train"][0][0] - expected).max() <= 1


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_corrupt_image_is_named(bench, tmp_path, suffix):
    write_classes(tmp_path / "data")
    victim = tmp_path / "data" / "dog" / f"broken.{suffix}"
    Image.fromarray(RANDOM.integers(0, 256, (64, 64, 3), dtype=np.uint8)).save(victim)
    victim.write_bytes(victim.read_bytes()[:1500])
    refuse(bench, "data", str(victim))


def test_an_image_past_the_limit_is_refused_from_its_header(bench, tmp_path):
    write_classes(tmp_path / "data")
    victim = tmp_path / "data" / "dog" / "rgb.png"
    png = bytearray(victim.read_bytes())
    png[16:24] = struct.pack(">2I", 20_000, 20_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    victim.write_bytes(png)
    refuse(bench, "data", "rgb.png", "100 megapixels")
