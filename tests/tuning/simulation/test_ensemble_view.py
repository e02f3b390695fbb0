"""Hundreds of loops at once must agree with the same loops, closed one at a time."""

import control as ct
import numpy as np
import pytest

from ctrlopt.identify.ensemble import Ensemble
from ctrlopt.tuning import PI, PID, P, Plant
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.plants.uncertainty import Uncertainty
from ctrlopt.tuning.simulation.ensemble_spectrum import EnsembleSpectrum
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Timing

# Lags, a triple pole, a resonance, integrators and an unstable plant.
DENOMINATORS = [
    [0, 0, 9, 1],
    [27, 27, 9, 1],
    [0, 4, 1, 1],
    [0, 0, 9, 0],
    [0, 9, 9, 0],
    [0, 2, 8, -1],
]


def mixed_ensemble(rng, count=36):
    den = np.resize(np.array(DENOMINATORS, dtype=float), (count, 4))
    gain = rng.choice([-1, 1, 1, 1, 1], count) * np.exp(rng.normal(0, 0.8, count))
    lead = np.where(den[:, 1] > 0, rng.uniform(-1, 1, count), 0)
    return Ensemble(np.column_stack([gain * lead, gain]), den, rng.uniform(0, 3, count) ** 2 / 2)


def test_the_hold_is_that_of_python_control():
    ensemble = mixed_ensemble(np.random.default_rng(0), 6)
    ensemble.delay[:] = 1.5
    omega = np.geomspace(1e-2, np.pi / 0.5, 40)
    ours = EnsembleSpectrum(ensemble, Timing(0.5), omega).response
    z = np.exp(0.5j * omega)
    for index, response in enumerate(ours):
        num, den, _ = ensemble.plant(index)
        assert response == pytest.approx(ct.c2d(ct.tf(num, den), 0.5)(z) / z**3, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("dt", [0, 0.7])
@pytest.mark.parametrize("kind, gains", [(P, [1.5]), (PI, [1.2, 0.1]), (PID, [2, 0.2, 1.5, 0.3])])
def test_stability_and_peaks_are_those_of_each_loop(kind, gains, dt):
    ensemble = mixed_ensemble(np.random.default_rng(len(gains)))
    nominal = Plant(([1], [9, 1]), 1)
    nominal.uncertainty = Uncertainty(
        ensemble=ensemble, period=1, noise=0, resolution=0, input_range=(0, 1), verdict="good"
    )
    controller = kind(*gains, dt=dt, computing_delay=0.1)
    timing = Timing(dt, 0.1)
    view = FrequencyView(nominal.spectrum(timing, density=4), controller).plausible
    assert 5 < view.stable.sum() < len(ensemble) - 5
    for index in range(len(ensemble)):
        num, den, delay = ensemble.plant(index)
        single = FrequencyView(Plant((num, den), delay).spectrum(timing, density=4), controller)
        assert view.stable[index] == single.stable
        if single.stable and max(single.peaks("S")) < 5:
            for function in map(Sensitivity, ("S", "T", "CS")):
                expected = max(single.peaks(function))
                # Where the grid skips turns of a dead time, the worst phase errs on the safe side.
                assert 1 - 1e-3 < view.peaks(function)[index].max() / expected < 1 + 5e-3
