"""An objective that cannot fall below a floor."""

import numpy as np
import pytest

from ctrlopt.methods.pareto.improvement import HypervolumeImprovement, ObjectiveModel
from ctrlopt.surrogates.gp import GP
from ctrlopt.surrogates.kernels import Matern
from ctrlopt.surrogates.warp import Warp

POINTS = np.linspace(0, 0.5, 6)[:, None]


@pytest.mark.parametrize(("floor", "expects_gain"), [(0.2, False), (-1.0, True)])
def test_no_gain_is_expected_below_a_best_value_that_recurs(floor, expects_gain):
    """Far to the right the second objective is dominated, unless the first can still fall."""
    x = POINTS[:, 0]
    values = np.column_stack([np.maximum(0.5 - x, floor), x])
    models = []
    for column, length in zip(values.T, (0.3, 50), strict=True):
        warp = Warp.of(column).with_knee_times(1e6)
        gp = GP(Matern(), np.log([length]), POINTS, warp(column), 1e-14)
        models.append(ObjectiveModel(gp, warp))
    improvement = HypervolumeImprovement(models, values[:4], np.array([1.0, 2.0]))
    in_a_gap, far_right = improvement.values(np.array([[0.05], [0.9]]))
    assert (far_right > in_a_gap) == expects_gain
