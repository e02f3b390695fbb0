"""Closed-loop logs that a historian has compressed, judged on the true plant."""

import pytest

from benchmarks.from_logs.designs import true_ms
from benchmarks.from_logs.historian import draw_exports
from ctrlopt.tuning import PI, fit_plant, tune


@pytest.mark.parametrize(
    ("seed", "plant", "export"),
    [
        pytest.param(501, 17, "swinging door, interpolated", id="straight lines"),
        pytest.param(502, 48, "swinging door, raw", id="13 values of the output"),
        pytest.param(503, 30, "swinging door, raw", id="whole rows are dropped"),
        pytest.param(503, 41, "swinging door, raw", id="nearly even gaps"),
    ],
)
def test_the_design_keeps_its_margin(seed, plant, export):
    case, exports = draw_exports(seed, plant)
    fit = fit_plant(exports[export])
    design = tune(fit, PI())
    assert "The log is compressed" in str(fit)
    assert design.success
    assert true_ms(case.plant, design.params, case.dt) <= 1.6


@pytest.mark.parametrize(
    ("seed", "plant", "export"),
    [
        pytest.param(501, 11, "dead band, raw", id="only the loop's own swings"),
        pytest.param(501, 10, "swinging door, raw", id="the controller's inverse"),
        pytest.param(504, 35, "dead band, raw", id="the wrong sign"),
    ],
)
def test_a_log_that_has_lost_the_response_gives_a_poor_fit(seed, plant, export):
    _, exports = draw_exports(seed, plant)
    with pytest.warns(UserWarning, match="compression has left too little"):
        assert fit_plant(exports[export]).verdict == "poor"


@pytest.mark.parametrize("export", ["swinging door, interpolated", "dead band, held"])
def test_compression_does_not_hide_that_a_loop_only_regulates(export):
    _, exports = draw_exports(501, 2, regulates=True)
    with pytest.warns(UserWarning, match="shows the controller"):
        assert fit_plant(exports[export]).verdict == "poor"


def test_a_log_of_every_scan_is_not_called_compressed():
    _, exports = draw_exports(503, 30)
    assert "compress" not in str(fit_plant(exports["every scan"]))
