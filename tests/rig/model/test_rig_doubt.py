"""What is claimed of the margins, where the plant is more than a few lags."""

from dataclasses import replace

import numpy as np
import pytest

import ctrlopt as co
from benchmarks.rigs.sets import RIGS
from benchmarks.rigs.studies import model_settings


def told(simulated, runs, seed=0, name="rig", **changes):
    rig = co.Rig.create(store=f"{name}.db", **model_settings(simulated) | changes)
    rng = np.random.default_rng(seed)
    for gains in runs:
        rig.tell(simulated.log(gains, rng), applied=gains)
    return rig


def test_an_anti_resonance_brings_no_false_claim_and_its_dying_swings_are_no_violation():
    drive = RIGS["drive"]
    bold = {"kc": 0.48, "ti": 0.247}
    status = told(drive, [{"kc": 0.24, "ti": 0.245}, bold, bold], seed=2).status()
    assert drive.ms(bold) > 1.85 and not any(run.broken for run in status.runs)
    assert not (status.success and status.best == bold)
    assert drive.ms(status.best) < status.model.margins["Ms"].high - 0.01
    assert status.model.formula.count("s²") == 2


def test_a_gain_that_falls_with_the_measurement_counts_where_it_is_highest():
    stripper = RIGS["stripper"]
    bold = {"kc": 4.8, "ti": 313}
    status = told(stripper, [stripper.present, {"kc": 3.56, "ti": 298}, bold]).status()
    assert stripper.ms(bold) > 1.85 and status.success and status.best != bold
    ms = status.model.margins["Ms"]
    assert ms.low < stripper.ms(status.best) < ms.high
    assert np.exp(2 * status.model.extras["bend"]) == pytest.approx(1 / 4, rel=0.1)
    assert "times as high at the highest measurement" in repr(status)


def test_a_limit_within_the_interval_is_not_claimed():
    runs = [{"kc": 6, "ti": 150}]
    ms = told(RIGS["oven"], runs).status().model.margins["Ms"]
    limit = round(ms.high - (ms.high - ms.value) / 4, 3)
    rig = told(RIGS["oven"], runs, name="tight", subject_to=[f"Ms <= {limit}"])
    status = rig.status()
    assert (status.success, status.missed, status.unproven) == (False, [], [f"Ms <= {limit}"])
    assert "not shown" in repr(status) and not rig.result().success


def test_a_gain_that_differs_widely_between_runs_leaves_the_margins_unchecked():
    erratic = replace(RIGS["oven"], scatter=0.3)
    rig = told(erratic, [erratic.present] * 4, seed=1)
    status = rig.status()
    assert (status.success, status.unchecked) == (False, ["Ms"])
    assert "may be far worse" in repr(status) and not rig.result().success


@pytest.mark.slow
@pytest.mark.parametrize(("rise_time", "is_in_reach"), [(33, True), (3, False)])
def test_the_default_ms_gives_way_only_to_a_spec_that_is_then_met(rise_time, is_in_reach):
    belt = RIGS["belt"]
    rig = told(belt, [], subject_to=[f"RiseTime < {rise_time}"])
    rng = np.random.default_rng(0)
    status = rig.run(lambda **gains: belt.log(gains, rng))
    assert status.success == bool(status.model.relaxed) == is_in_reach
    assert (belt.ms(status.best) > 1.6) == ("have given way" in repr(status)) == is_in_reach
    assert max(belt.ms(run.params) for run in status.runs) < (2 if is_in_reach else 1.65)
