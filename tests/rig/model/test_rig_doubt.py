"""The doubt of the margins, where the plant has what no model structure has."""

import numpy as np

import ctrlopt as co
from benchmarks.rigs.sets import RIGS
from benchmarks.rigs.studies import model_settings


def test_an_anti_resonance_brings_no_false_claim_and_its_dying_swings_are_no_violation():
    drive = RIGS["drive"]
    bold = {"kc": 0.467, "ti": 0.247}
    rig = co.Rig.create(store="drive.db", **model_settings(drive))
    rng = np.random.default_rng(2)
    for gains in ({"kc": 0.24, "ti": 0.245}, bold, bold):
        assert not rig.tell(drive.log(gains, rng), applied=gains).broken
    status = rig.status()
    assert drive.ms(bold) > 1.8
    assert status.success and status.best != bold
    assert drive.ms(status.best) < status.model.margins["Ms"].high


def test_a_gain_that_follows_the_settings_leaves_the_margins_unchecked():
    stripper = RIGS["stripper"]
    rig = co.Rig.create(store="stripper.db", **model_settings(stripper))
    rng = np.random.default_rng(0)
    for gains in (stripper.present, {"kc": 3.56, "ti": 298}, {"kc": 4.8, "ti": 313}):
        rig.tell(stripper.log(gains, rng), applied=gains)
    status = rig.status()
    assert stripper.ms(status.best) > status.model.margins["Ms"].high
    assert (status.success, status.unchecked) == (False, ["Ms"])
    assert "may be far worse" in repr(status) and not rig.result().success
