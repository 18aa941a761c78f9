"""NVML handling, with a stand-in library and a worker that claims to have a GPU."""

import ctypes.util

import pytest
from conftest import BUILD

GPU = {"greeting": {"gpu_uuid": "GPU-1"}, "environment": {"device": "cuda:0", "libtorch": "2.10.0"}}


@pytest.fixture
def nvml(bench):
    bench.env["LD_LIBRARY_PATH"] = f"{BUILD / 'stand-in'}:{bench.env.get('LD_LIBRARY_PATH', '')}"
    return bench


def run(bench, *arguments, **script):
    return bench.toy("--scale", "quick", *arguments, **GPU | script)


def doctor(bench, **script):
    finished = bench("doctor", "--worker", bench.worker(**script))
    assert finished.returncode == 0
    return " ".join(finished.stdout.split())


@pytest.mark.skipif(bool(ctypes.util.find_library("nvidia-ml")), reason="NVML is installed here")
def test_without_the_library_a_run_goes_on_and_doctor_says_what_is_lost(bench):
    finished = run(bench)
    assert finished.exit == 0 and "gpu" not in finished.record["cases"][0]
    assert "NVML is absent" in doctor(bench, **GPU)


def test_the_card_is_in_the_record_and_names_the_machine(nvml):
    nvml.env["NVML_REASONS"] = "0x1"  # idle
    finished = run(nvml)
    environment, case = finished.record["environment"], finished.record["cases"][0]
    assert environment["machine"].startswith("stand-in-")
    assert (environment["driver"], environment["gpu_power_limit"]) == ("999.1", "300 W")
    assert (case["gpu"]["clock_mhz"], case["gpu"]["watts"]) == (1200, 250)
    assert "warning" not in finished.out and "GPU-1" not in finished.path.read_text()


def test_power_is_the_instant_reading_where_the_card_has_one(nvml):
    nvml.env["NVML_INSTANT_POWER"] = "410000"
    assert run(nvml).record["cases"][0]["gpu"]["watts"] == 410


def test_a_throttled_or_shared_gpu_gets_a_warning_beside_the_verdict_and_keeps_its_samples(nvml):
    nvml.accept(run(nvml))
    nvml.env |= {"NVML_REASONS": "0x24", "NVML_PROCESSES": "2"}
    finished = run(nvml, "--no-replay")
    assert finished.exit == 0 and "(resolves 5%); see the warning" in finished.out
    assert finished.record["cases"][0]["gpu"]["throttled_readings"] == 6 * 12
    for text in (finished.text, doctor(nvml, **GPU)):
        assert "throttled (power cap; heat)" in text and "2 other processes" in text


@pytest.mark.parametrize("variable", ["NVML_INIT_ERROR", "NVML_UNSUPPORTED"])
def test_what_nvml_cannot_say_is_left_out(nvml, variable):
    nvml.env[variable] = "9"
    finished = run(nvml)
    assert finished.exit == 0 and "gpu_max_clock" not in finished.record["environment"]
    assert "clock_mhz" not in finished.record["cases"][0].get("gpu", {})


def test_an_exclusive_gpu_never_has_two_workers(nvml):
    nvml.env["NVML_MODE"] = "3"
    log = nvml.folder / "log"
    finished = run(nvml, "--against-worker", nvml.worker(**GPU, log=str(log)), log=str(log))
    assert finished.evidence() == {"paired"}
    samples = [line.split() for line in log.read_text().splitlines() if " sample " in line]
    assert {line[4] for line in samples} == {"others:"}


def test_doctor_notices_a_gpu_that_the_worker_does_not_use(nvml):
    assert "There is a GPU and the worker does not use it" in doctor(nvml)
