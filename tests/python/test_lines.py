"""Sampled stacks are sorted into phases, whichever moments the samples happen to fall on."""

import sys

from trainbench.profiler.sampling.lines import Lines, Observed
from trainbench.profiler.sampling.stacks import Sample, Stack


def phases_of_a_generators_line(differentiated):
    def generator():
        yield sys._getframe()

    inner, outer = next(generator()), sys._getframe()
    frames = tuple((frame.f_code, frame.f_lineno) for frame in (outer, inner))
    samples = [Sample(0, Stack(frames, module=-1, grad=True, collective=False), 1.0, 0.0)]
    where = Lines(samples, Observed({}, set())).message(1.0)["lines"][0]["location"]
    observed = Observed({(where, True, False): "forward"}, {where} if differentiated else set())
    return [phase["name"] for phase in Lines(samples, observed).message(1.0)["phases"]]


def test_a_generator_that_computes_the_loss_is_no_loader():
    assert phases_of_a_generators_line(differentiated=True) == ["forward"]


def test_a_generator_that_only_makes_data_is_a_loader():
    assert phases_of_a_generators_line(differentiated=False) == ["data"]
