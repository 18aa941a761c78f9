"""What only a Python suite can get wrong."""

import sys

import pytest
from conftest import ROOT
from conversation import Conversation

pytestmark = pytest.mark.xdist_group("python suites")

RETURNED = {
    "None": True,
    "True": True,
    "False": False,
    "torch.tensor(True)": True,
    "torch.tensor(False)": False,
    "torch.tensor([True, False])": False,
    "numpy.isclose(1, 2)": False,
    "numpy.array([True, True])": True,
    "[True, torch.tensor(False)]": False,
    "(n > 0 for n in range(2))": False,
    "(torch.tensor(False), 'why')": False,
    "(0, 'why')": False,
    "(True, 'why')": True,
    "close_to(torch.ones(2), torch.ones(2), 0)": True,
    "close_to(torch.tensor(torch.nan), torch.tensor(1.0), 1)": False,
    "close_to([None], [torch.ones(2)], 1)": False,
    "torch.testing.assert_close(1, 2)": False,
    # What a check that asserts may leave behind: a step's output, or an error of nothing.
    "torch.zeros(3)": True,
    "0.0": True,
}


def serving(source):
    imports = "import numpy, torch\nfrom trainbench import *\nidle = lambda case: Workload(int)\n"
    return Conversation(sys.executable, "-c", imports + source)


def test_a_check_fails_on_a_false_truth_value_of_any_kind_and_on_nothing_else():
    checks = ", ".join(f"Check({code!r}, lambda case: {code})" for code in RETURNED)
    with serving(f"serve(Suite('s', idle, checks=[{checks}]))") as worker:
        worker.open()
        results = worker.ask("check", "s")["checks"]
    assert {result["name"]: result["passed"] for result in results} == RETURNED
    assert all(result["detail"] for result in results if not result["passed"])


@pytest.fixture
def describe(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "runners" / "python")
    import trainbench

    def spec(fields):
        axes = {"impl": ["a", "b"], "count": [1, 2]}
        names = {name: getattr(trainbench, name) for name in trainbench.__all__}
        return eval(f"Suite('s', None, axes={axes}, {fields})", names).spec()

    return spec


def test_a_scale_may_borrow_an_effort_and_replace_its_figures(describe):
    scales = describe("scales={'quick': Scale(effort='full', window_seconds=1.5)}")["scales"]
    assert (scales["quick"]["effort"], scales["quick"]["window_seconds"]) == ("full", 1.5)
    assert not {"launches", "launch_seconds"} & set(scales["quick"])


def test_a_pair_is_a_contrast_even_if_it_names_what_the_suite_lacks(describe):
    (contrast,) = describe("contrasts=[({'impl': 'b'}, {'impl': 'gone'})]")["contrasts"]
    assert contrast == {"case": {"impl": "b"}, "reference": {"impl": "gone"}}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("scales={'huge': Scale()}", "no scale 'huge'; choose from smoke, quick"),
        ("scales={'full': Scale(effort='most')}", "no effort 'most'"),
        ("scales={'full': Scale(sizes={'side': 1})}", "no size 'side'"),
        ("scales={'full': Scale(values={'batch': [1]})}", "no axis 'batch'"),
        ("scales={'full': Scale(omit=[{'impl': 'c'}])}", "no impl 'c'; choose from a, b"),
        ("labels={'impl': {'c': 'bad'}}", "no impl 'c'"),
        ("sizes={'count': 3}", "both an axis and a size"),
        ("contrasts=[Contrast(sweep='impl')]", "no axis of numbers 'impl'"),
        ("checks=[Check('c', bool, {'impl': 'c'})]", "no impl 'c'"),
    ],
)
def test_a_misspelt_name_is_refused(describe, fields, words):
    with pytest.raises(ValueError, match=words):
        describe(fields)


@pytest.mark.parametrize(
    ("switch", "value"),
    [("cuda.matmul.allow_tf32", True), ("cuda.matmul.fp32_precision", "tf32")],
)
def test_tf32_that_a_suite_sets_itself_is_off_in_checks_and_on_in_steps(switch, value):
    source = f"""
torch.backends.{switch} = {value!r}
def is_on():
    return torch.backends.{switch} == {value!r}
def prepare(case):
    return Workload(int, counters=lambda: [Counter("on", is_on())])
serve(Suite("s", prepare, checks=[Check("off", lambda case: not is_on())]))
"""
    with serving(source) as worker:
        worker.open()
        assert worker.ask("check", "s")["checks"][0]["passed"]
        worker.ask("prepare", "s")
        assert worker.ask("sample", "s", steps=1)["sample"]["counters"][0]["value"] == 1


def test_a_suite_runs_on_a_pytorch_that_asserts_against_newer_settings():
    source = """
matmul = type(torch.backends.cuda.matmul)
read = matmul.__getattr__
def as_in_pytorch_2_1(self, name):
    assert name != "fp32_precision", "Unknown attribute"
    return read(self, name)
matmul.__getattr__ = as_in_pytorch_2_1
serve(Suite("s", idle))
"""
    with serving(source) as worker:
        worker.open()
        assert worker.ask("prepare", "s")["status"] == "ok"
