"""One controller around all plants of an ensemble: their stability and their peaks."""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.case import Sensitivity

from .ensemble_kernels import close_loops
from .ensemble_spectrum import EnsembleSpectrum
from .kernels import scaled_band_peaks
from .samples import LoopSamples
from .spectrum import near_resonances
from .stability import pole_factor


class EnsembleView:
    """What `FrequencyView` tells of one loop, for hundreds in about the same time.

    Args:
        nominal: The loop around the nominal model, whose grid is used.
        edges: Peaks are reported for each band between these frequencies.

    Attributes:
        stable: Shape (plants,).
    """

    def __init__(self, plants: EnsembleSpectrum, nominal: LoopSamples, edges: np.ndarray) -> None:
        controller = nominal.controller
        near = near_resonances(controller.resonances(), nominal.spectrum.density)
        if len(near := np.append(near, nominal.echo_points)):
            plants = plants.on(np.union1d(plants.omega, near[near < plants.omega[-1]]))
        self._plants = plants
        self._edges = edges
        self._peaks: dict[Sensitivity, np.ndarray] = {}
        points = nominal.spectrum.points_at(plants.omega)
        self._K = np.ascontiguousarray(controller.feedback(points)[:, 0, 0])
        self.stable, self._S = close_loops(
            plants.response,
            plants.is_coarse,
            plants.pole_factor,
            self._K,
            pole_factor(nominal.spectrum, points, controller.critical_poles())
            * controller.return_difference(points),
        )

    def peaks(self, function: Sensitivity) -> np.ndarray:
        """Shape (plants, bands)."""
        if function not in self._peaks:
            plants = self._plants
            has_plant = function not in (Sensitivity.S, Sensitivity.CS)
            has_controller = function in (Sensitivity.T, Sensitivity.CS)
            size = self._S * plants.magnitude if has_plant else self._S
            scale = np.abs(self._K) if has_controller else np.ones(len(self._K))
            self._peaks[function] = scaled_band_peaks(
                plants.omega, size, scale, plants.is_coarse, self._edges
            )
        return self._peaks[function]
