"""The benchmark's inputs of each kind are ones that the server takes."""

from dataclasses import replace

import pytest
from benchmark import sizes
from benchmark.cache import BenchmarkError

from tests.support.paths import PLEXUS


def test_each_input_is_served_at_its_least_size(own_cache):
    least = {
        title: replace(each, make=lambda _, each=each: each.make(1))
        for title, each in sizes.INPUTS.items()
    }
    _, _, *lines = sizes.table(PLEXUS, 2, 1, least).splitlines()
    assert [line.split("|")[1].strip() for line in lines] == list(sizes.INPUTS)


def test_a_refusal_at_ten_times_the_size_stops_the_run(own_cache):
    choices = replace(sizes.INPUTS["Choices of 100 tokens"], usual=4)
    with pytest.raises(BenchmarkError, match="400.*32"):
        sizes.table(PLEXUS, 2, 1, {"Choices": choices})
