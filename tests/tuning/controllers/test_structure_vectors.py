"""A `Vector` among the parameters of a `Structure`."""

import control as ct
import pytest

import ctrlopt as co
from ctrlopt.tuning import IAE, Ms, Plant, Structure, tune


def test_a_vector_is_tuned_as_its_entries_are():
    plant = Plant(ct.tf(1, [8, 1]), delay=1.0)
    ranges = [(0.1, 10), (0.01, 3)]
    options = {"minimize": IAE("load"), "subject_to": [Ms() <= 1.6], "budget": 15}
    vector = Structure(lambda k: (k, [1, 0]), {"k": co.Vector(ranges)}, x0={"k": [2, 0.2]})
    named = Structure(lambda p, i: ([p, i], [1, 0]), dict(zip("pi", ranges, strict=True)))
    expected = tune(plant, named, x0={"p": 2, "i": 0.2}, **options).params
    assert tune(plant, vector, **options).params == pytest.approx(
        {"k[0]": expected["p"], "k[1]": expected["i"]}
    )
