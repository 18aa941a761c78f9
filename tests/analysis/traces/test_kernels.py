"""Floors and their causes, on traces whose kernels' names say nothing.

An H100 multiplies 16-bit values at 989 TFLOP/s, and moves 3.35 TB/s.
"""

import pytest
from conftest import assert_refused
from made_up import CONVOLVING, Trace, tensors
from test_traces import explain, kinds

H100 = "NVIDIA H100 80GB HBM3"
SIDE = 8192
FLOOR = 2 * SIDE**3 / 989e9  # This is in milliseconds, for a product of two square matrices.


def explained(bench, step, card=H100, steps=4):
    answer = explain(bench, Trace(card=card).steps(steps, step).write(bench.folder / "t.json"))
    return answer["cases"][0], answer["findings"]


def product(trace, length, width=SIDE, **options):
    trace.launch(length, "k", inputs=tensors((SIDE, SIDE), (SIDE, width), **options))


def test_work_counts_for_the_step_that_launched_it_and_the_slower_side_sets_the_pace(bench):
    trace = Trace(card=H100)
    trace.add("kernel", "queued before the trace", trace.now, 30, 7, correlation=-1)
    trace.free[7] = trace.now + 30
    trace.steps(3, lambda t: t.launch(10)).launch(50)
    [case] = explain(bench, trace.write(bench.folder / "t.json"))["cases"]
    assert case["device"]["busy_seconds"] == pytest.approx(0.010)
    assert case["seconds"] == pytest.approx(0.010)


def test_compute_bound_is_said_only_near_the_floor(bench):
    case, findings = explained(bench, lambda t: product(t, 1.3 * FLOOR))
    assert case["device"]["operators"][0]["floor_seconds"] == pytest.approx(FLOOR / 1000)
    assert kinds(findings) == ["compute_bound"]
    assert kinds(explained(bench, lambda t: product(t, 2.5 * FLOOR))[1]) == []
    [slow] = explained(bench, lambda t: product(t, 10 * FLOOR))[1]
    assert (slow["kind"], slow["share"]) == ("slow_kernel", pytest.approx(0.9))


def test_a_card_is_known_by_its_architecture_and_an_unknown_one_gets_no_floor(bench):
    trace = Trace(card="Graphics Device").steps(2, lambda t: product(t, 20))
    trace.write(bench.folder / "t.json")
    assert "peak rates are not known" in " ".join(bench("explain", "t.json").stdout.split())
    trace.head["deviceProperties"][0] |= {"computeMajor": 8, "computeMinor": 0, "numSms": 108}
    [case] = explain(bench, trace.write(bench.folder / "t.json"))["cases"]
    assert case["device"]["operators"][0]["floor_seconds"] == pytest.approx(2 * SIDE**3 / 312e12)


def test_float32_products_are_told_by_their_rate(bench):
    [finding] = explained(bench, lambda t: product(t, 20 * FLOOR, of="float"))[1]
    assert (finding["kind"], finding["lever"]) == ("no_tensor_cores", "mixed_precision")
    assert finding["share"] == pytest.approx(0.95)
    with_tf32 = explained(bench, lambda t: product(t, 3 * FLOOR, of="float"))[1]
    assert kinds(with_tf32) == ["slow_precision"]
    [older] = explained(bench, lambda t: product(t, 90, of="float"), "Tesla V100-SXM2-16GB")[1]
    assert "TF32" not in older["remedy"] and "float16" in older["remedy"]


def test_an_odd_width_is_named_alone_and_in_a_pair_of_traces(bench):
    Trace(card=H100).steps(4, lambda t: product(t, 1.5)).write(bench.folder / "even.json")
    [finding] = explained(bench, lambda t: product(t, 5 * FLOOR, SIDE - 3))[1]
    assert finding["kind"] == "misaligned_matmul" and "8,189" in finding["message"]
    assert finding["share"] == pytest.approx(0.8, abs=0.01) and "8,192" in finding["remedy"]
    told = explain(bench, "even.json", "t.json")["difference"][0]
    assert told.startswith("a size of 8,192 is now 8,189, so its products are misaligned: 1.50 ms")
    assert bench("report", "t.json", "--out", "t.html").returncode == 0
    assert "Operators against their floors" in (bench.folder / "t.html").read_text()


def test_without_shapes_a_cause_has_a_cost_and_no_saving(bench):
    kernel = "void cutlass::Kernel2<cutlass_75_tensorop_s1688gemm_nt_align1>(Params)"
    case, [finding] = explained(bench, lambda t: t.launch(5, kernel))
    assert (finding["kind"], finding["stake"]) == ("misaligned_matmul", "cost")
    assert case["device"]["kernels"][0]["name"] == "cutlass_75_tensorop_s1688gemm_nt_align1"
    assert "record_shapes=True" in bench("explain", "t.json").stdout


def test_attention_that_keeps_its_scores(bench):
    def step(trace):
        trace.launch(1, "a", "aten::bmm", inputs=tensors((96, 512, 64), (96, 64, 1024)))
        trace.launch(3, "b", "aten::div", inputs=tensors((8, 12, 512, 1024)))
        trace.launch(3, "c", "aten::_softmax", inputs=tensors((8, 12, 512, 1024)))
        trace.launch(1, "d", "aten::bmm", inputs=tensors((96, 512, 1024), (96, 1024, 64)))
        product(trace, 2)

    [finding] = explained(bench, step)[1]
    assert finding["kind"] == "unfused_attention"
    assert finding["share"] == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("last", [False, True])
def test_channels_first_costs_its_transposes_and_its_batch_norm(bench, last):
    image = (128, 256, 56, 56)

    def step(trace):
        inputs = tensors(image, (256, 256, 3, 3), values=CONVOLVING, last=last)
        trace.launch(0.7, "k", "aten::convolution", inputs=inputs)
        if not last:
            trace.launch(0.3, "nchwToNhwcKernel", "aten::convolution", inputs=inputs)
        norm = tensors(image, last=last)
        trace.launch(0.3 if last else 1, "k", "aten::cudnn_batch_norm", inputs=norm)

    case, findings = explained(bench, step)
    assert kinds(findings) == ["compute_bound" if last else "slow_layout"]
    if last:
        assert case["device"]["operators"][0]["flops"] == 2 * 128 * 56 * 56 * 256 * 256 * 9
    else:
        assert findings[0]["share"] == pytest.approx((0.3 + 1 - 0.184) / 2, abs=0.01)


@pytest.mark.parametrize("compiled", [False, True])
def test_fusing_saves_all_but_the_longest_of_a_run_and_is_not_advised_twice(bench, compiled):
    def step(trace):
        product(trace, 2)
        for length in (1, 2, 1):
            trace.launch(length, "vectorized_elementwise_kernel", "aten::mul")
        trace.launch(2, "k", "triton_poi_fused_0" if compiled else "aten::mm")

    [finding] = explained(bench, step)[1]
    assert (finding["kind"], finding["share"]) == ("unfused_elementwise", pytest.approx(0.25))
    assert ("Use torch.compile" in finding["remedy"]) == ("lever" in finding) == (not compiled)


@pytest.mark.parametrize("call", ["cudaFree", "hipMalloc"])
def test_idle_time_in_the_allocator(bench, call):
    _, findings = explained(bench, lambda t: (t.launch(4), t.spend(4), t.call(call, 6)), steps=40)
    assert kinds(findings) == ["allocator_churn"]
    assert findings[0]["share"] == pytest.approx(0.6, abs=0.02)


def test_idle_time_while_a_new_shape_is_planned(bench):
    sizes = iter([32, 32, 48, 48])

    def step(trace):
        size = next(sizes)
        planning = 50 if size == 48 and len(trace.events) < 12 else 0
        trace.add("cpu_op", "aten::cudnn_convolution", trace.now, planning + 0.1, **tensors([size]))
        trace.spend(planning)
        trace.launch(5)
        trace.spend(4.9)

    assert kinds(explained(bench, step)[1]) == ["new_shapes"]


def test_launches_that_wait_for_their_kernels(bench):
    def step(trace):
        for _ in range(10):
            trace.launch(0.2)
            trace.events[-2]["dur"] += 205
            trace.spend(0.21)

    assert kinds(explained(bench, step)[1]) == ["blocking_launches"]


def test_the_profilers_own_cost_is_not_called_a_slow_host(bench):
    def step(trace):
        trace.launch(6)
        for _ in range(1300):
            trace.add("cpu_op", "aten::view", trace.now, 0.005)
            trace.spend(0.0076)

    assert kinds(explained(bench, step)[1]) == []


@pytest.mark.parametrize("lost", [{"kernel"}, {"kernel", "cuda_runtime"}])
def test_a_trace_that_is_cut_off_is_not_an_idle_device(bench, lost):
    trace = Trace().steps(20, lambda t: (t.launch(9.9), t.spend(9.9)))
    trace.events = [e for e in trace.events if e["cat"] not in lost or e["ts"] < 1_100_000]
    answer = explain(bench, trace.write(bench.folder / "t.json"))
    assert "cut off" in answer["cases"][0]["warnings"][0] and answer["findings"] == []
    assert answer["cases"][0]["device"]["busy_seconds"] == pytest.approx(0.0099)


@pytest.mark.parametrize("microseconds", [-3000, 1000])
def test_a_devices_clock_that_is_off_does_not_hide_a_slow_host(bench, microseconds):
    trace = Trace().steps(3, lambda t: [(t.launch(0.05), t.spend(0.5)) for _ in range(20)])
    for event in trace.events:
        event["ts"] += microseconds * (event["cat"] == "kernel")
    answer = explain(bench, trace.write(bench.folder / "t.json"))
    assert kinds(answer["findings"]) == ["host_bound"]
    assert "clock" in answer["cases"][0]["warnings"][0]


@pytest.mark.parametrize("kernel", ["void deep_ep::intranode::dispatch<8>()", "multimem_reduce"])
def test_collectives_of_other_libraries_are_communication(bench, kernel):
    _, findings = explained(bench, lambda t: (t.launch(2), t.launch(8, kernel)))
    assert kinds(findings) == ["communication"]


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("host.xplane.pb", b"\n\x10/host:CPU", "XPlane"),
        ("report.sqlite", b"SQLite format 3\0", "Nsight"),
        ("snapshot.pickle", b"\x80\x04\x95}\x94(\x8c\x08segments", "memory snapshot"),
        ("0001.json", b'{"machine_info": {}, "benchmarks": []}', "pytest-benchmark"),
    ],
)
def test_another_tools_file_is_named(bench, name, start, words):
    (bench.folder / name).write_bytes(start)
    assert_refused(bench("explain", name), name, words)
