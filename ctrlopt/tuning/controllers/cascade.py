"""An outer loop that sets the set-point of an inner one."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ctrlopt.tuning.case import SIDES, LoopName
from ctrlopt.tuning.linear.system import System, parallel, routed
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import OpenLoop, Spectrum

from .block import Block
from .composite import Composite, prefixed
from .rules import stabilising_sign
from .start import Aims, Curve, SeenPlant, Start, Values, closed_loops

# The plant's outputs.
_INNER = 0
_OUTER = 1


class Cascade(Composite):
    """An outer controller that sets the set-point of an inner one, for `Plant.cascade`.

    Parameters are named as in "inner.kp". Responses are those of the outer output. The inner loop
    is judged on its own, as it runs with the outer one in manual, and the outer loop with the
    inner one closed. Unless a metric names one of those, both are also opened at the plant's input.
    """

    def __init__(self, inner: Block, outer: Block) -> None:
        super().__init__({"inner": inner, "outer": outer})
        if outer.computing_delay:
            raise ValueError("In a cascade, give computing_delay to the inner controller alone.")
        self.controlled = [_OUTER]
        self.dt = inner.dt
        self.computing_delay = inner.computing_delay

    def suited_to(self, plant: PlantModel) -> Self:
        if (plant.inputs, plant.outputs) != (1, 2):
            raise ValueError(
                "A cascade needs a plant with one input and two outputs, the inner one first, "
                "such as Plant.cascade(inner, outer)."
            )
        return self._timed(plant)

    def single_loops(self, plant: PlantModel) -> list[PlantModel]:
        return [plant.channel(_INNER, 0), plant.channel(_OUTER, 0)]

    def start(self, family: Family, aims: Aims) -> Start:
        """The inner loop's own start, and then the outer one's around that closed loop."""
        inner_path = family.channel(_INNER, 0)
        outer_path = family.channel(_OUTER, 0)
        inner_start = self.loops["inner"].start(inner_path, aims).values
        inner = self.loops["inner"].fixed_at(inner_start)

        def both(outer_values: Values) -> Values:
            return prefixed("inner.", inner_start) | prefixed("outer.", outer_values)

        def close(outer_values: Values) -> list[FrequencyView] | None:
            return closed_loops(family.spectra, self, both(outer_values))

        seen = SeenPlant(
            paths=outer_path,
            curves=[_with_inner_closed(spectrum, inner) for spectrum in family.spectra],
            is_direct=False,
            sign=stabilising_sign(outer_path.spectra[0]) * stabilising_sign(inner_path.spectra[0]),
            close=close,
        )
        if not inner.ideal:  # The outer controller's noise passes through the inner one.
            far = 1j * outer_path.spectra[0].omega[-1:]
            aims = aims._replace(noise_gain=aims.noise_gain / np.abs(inner.feedback(far)).item())
        return Start(both(self.loops["outer"].start_on(seen, aims).values))

    def law(self, instant: float, *, unwinds: bool = True) -> System:
        # The law's inputs, and its two outputs, which come back as the last two inputs.
        setpoint, inner_y, outer_y, u, inner_setpoint = np.eye(5)
        to_u, to_inner_setpoint = np.eye(2)[:, :, None]
        inner_reads = np.array([inner_setpoint, inner_y, u])
        outer_reads = np.array([setpoint, outer_y, inner_setpoint])
        inner = routed(self.loops["inner"].law(instant, unwinds=unwinds), to_u, inner_reads)
        outer = routed(
            self.loops["outer"].law(instant, unwinds=unwinds), to_inner_setpoint, outer_reads
        )
        return parallel([inner, outer])

    def bounds(self) -> np.ndarray:
        return self._bounds_by_block()

    def feedback(self, points: np.ndarray) -> np.ndarray:
        inner = self.loops["inner"].system.at(points)
        from_setpoint = inner[:, :, :1]
        from_measurement = inner[:, :, 1:]
        outer = self.loops["outer"].feedback(points)
        return np.concatenate([-from_measurement, from_setpoint * outer], axis=2)

    def open_loops(
        self, G: np.ndarray, K: np.ndarray, loop: LoopName, *, one_at_a_time: bool
    ) -> list[OpenLoop]:
        if loop in SIDES:
            return super().open_loops(G, K, loop, one_at_a_time=one_at_a_time)
        inner = OpenLoop(G[:, :1] * K[:, :, :1], K[:, :, :1])
        through_inner = K[:, :, 1:] / (1 + inner.L)
        outer = OpenLoop(G[:, 1:] * through_inner, through_inner)
        if loop is None:
            # The actuator is in both loops, which together can be more fragile than either.
            both = inner.L + G[:, 1:] * K[:, :, 1:]
            return [inner, outer, OpenLoop(both, K[:, :, 1:])]
        if loop not in ("inner", "outer"):
            raise ValueError(f'A cascade has the loops "inner" and "outer"; got {loop!r}.')
        return [inner if loop == "inner" else outer]

    @property
    def loop_labels(self) -> list[str]:
        return [*self.loops, "both, at u"]

    def to_dict(self) -> dict[str, Any]:
        return {"type": "Cascade"} | {name: block.to_dict() for name, block in self.loops.items()}

    def to_control(self) -> Any:
        """The inner and the outer controller, as a dict of python-control systems."""
        return {name: block.to_control() for name, block in self.loops.items()}


def _with_inner_closed(spectrum: Spectrum, inner: Block) -> Curve:
    """From the inner set-point r to the outer output, where u = Kr r + Ky y."""
    G = spectrum.response[:, :, 0].T
    Kr, Ky = inner.system.at(spectrum.points)[:, 0].T
    return Curve(spectrum.omega, G[_OUTER] * Kr / (1 - G[_INNER] * Ky))
