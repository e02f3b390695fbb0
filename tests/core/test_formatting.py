import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrlopt.core import formatting

finite = st.floats(-1e300, 1e300, allow_subnormal=False)


@given(finite, st.integers(1, 12))
def test_a_number_keeps_its_digits(value, digits):
    read = float(formatting.format_number(value, digits))
    assert abs(read - value) <= 0.51 * 10 ** (1 - digits) * abs(value)


@given(st.floats(allow_nan=False))
def test_exact_text_reads_back(value):
    assert float(formatting.format_exact(np.float64(value))) == value


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.123456, "0.1235"),
        (-0.0, "0"),
        (9999.7, "10000"),
        (12345.6, "12346"),
        (2.5e7, "2.5e+07"),
        (np.float32(0.1), "0.1"),
        (math.nan, "-"),
        (math.inf, "inf"),
        (123456789, "123456789"),
        (True, "True"),
    ],
)
def test_numbers_as_people_write_them(value, text):
    assert formatting.format_number(value) == text


def test_phrases():
    assert formatting.format_values({"kp": 2 / 3, "mode": "a"}, 2) == "kp = 0.67, mode = a"
    assert formatting.format_values({"ti": 123456.7}, None) == "ti = 123456.7"
    assert formatting.format_with_error(math.pi, 0.02134) == "3.142 ± 0.021"
    assert formatting.format_with_error(0.94492, 0.015, digits=5) == "0.945 ± 0.015"
    assert formatting.format_with_error(2.5, 86350.0) == "2.5 ± 86000"
    assert formatting.format_with_error(math.pi, 0.0) == "3.142 ± 0"
    assert [formatting.format_count(n, "row") for n in (1, 2000)] == ["1 row", "2,000 rows"]
    assert formatting.format_list(["a", "b", "c"]) == "a, b and c"
    assert formatting.format_list(list("abcdefgh")) == "a, b, c, d, e and 3 more"


def test_many_options_are_cut_short():
    assert formatting.format_options(["a", 2]) == "a, 2"
    assert formatting.format_options(range(400)).endswith("10, 11 and 388 more")
