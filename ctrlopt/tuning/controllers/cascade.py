"""An outer loop that sets the set-point of an inner one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ctrlopt.tuning.case import SIDES, LoopName
from ctrlopt.tuning.export.actuator import WANTED
from ctrlopt.tuning.export.difference import INCREMENT
from ctrlopt.tuning.export.routine import (
    MEASUREMENT,
    OUTPUT,
    SETPOINT,
    Routine,
    Statement,
    joined,
)
from ctrlopt.tuning.linear.system import System, parallel, routed
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Clamp, OpenLoop, Spectrum

from .actuator import Windup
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

    Args:
        anti_windup: Whether the outer controller's anti-windup also acts while the inner one is at
            a limit. Back-calculation reads the inner excess u - v over the inner proportional
            gain. Clamping, which also serves beside a velocity form, reads only its sign.
    """

    def __init__(self, inner: Block, outer: Block, *, anti_windup: bool = True) -> None:
        super().__init__({"inner": inner, "outer": outer})
        if not isinstance(anti_windup, bool):
            raise ValueError(
                f"A cascade's anti_windup is True or False; got {anti_windup!r}. Its kind is that "
                "of the outer controller."
            )
        self.anti_windup = anti_windup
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
        timed = self._timed(plant)
        both_clamp = all(block.windup is Windup.CLAMP for block in self.loops.values())
        if both_clamp and self._reaches_across and not timed.dt:
            raise ValueError(
                "How two clamped integrals share one limit depends on their sampling. Give both "
                "controllers their dt, or one of them back-calculation."
            )
        return timed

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
        law = parallel([inner, outer])
        if not unwinds or self._across is not Windup.TRACKING:
            return law
        W = np.zeros((law.order, 1))
        W[inner.order] = self._tracking_across
        return replace(law, A=law.A - W * law.C[0], B=law.B + W * (u - law.D[0]))

    @property
    def _reaches_across(self) -> bool:
        return self.anti_windup and self.loops["inner"].is_limited

    @property
    def _across(self) -> Windup:
        """What the inner limits do to the outer integral: nothing, tracking or clamping."""
        inner, outer = self.loops.values()
        if not self._reaches_across or not inner.proportional_gain:
            return Windup.UNCHECKED
        if outer.windup is Windup.UNCHECKED:
            return Windup.UNCHECKED
        # A velocity form's excess is that of one sample, so only its sign tells anything.
        tracks = outer.windup is Windup.TRACKING and inner.windup is not Windup.VELOCITY
        return Windup.TRACKING if tracks and outer.proportional_gain else Windup.CLAMP

    @property
    def _tracking_across(self) -> float:
        """How the inner u - v drives the outer integral."""
        inner, outer = self.loops.values()
        return float(outer._unwinding()[0, 0]) / inner.proportional_gain

    def bounds(self) -> np.ndarray:
        return self._bounds_by_block()

    def rate_limits(self) -> np.ndarray:
        return np.hstack([block.rate_limits() for block in self.loops.values()])

    def clamps(self) -> list[Clamp]:
        inner, outer = self.loops.values()
        clamps = inner.clamps() + [Clamp(inner.law_order, 1) for _ in outer.clamps()]
        if self._across is Windup.CLAMP:
            slides = inner.windup not in (Windup.CLAMP, Windup.VELOCITY)
            clamps.append(Clamp(inner.law_order, 0, 1 / inner.proportional_gain, slides))
        return clamps

    def routine(self) -> Routine:
        between = f"inner_{SETPOINT}"
        inner = self.loops["inner"].routine().prefixed("inner_", **{OUTPUT: OUTPUT})
        ports = {SETPOINT: SETPOINT, OUTPUT: between}
        outer = self.loops["outer"].routine().prefixed("outer_", **ports)
        outer.states[between] = "the outer controller's last output"
        outer.start.insert(0, Statement(between, f"inner_{MEASUREMENT}"))
        outer.changes += self._statements_across(outer)
        measurements = inner.measurements + outer.measurements
        return joined([outer, inner], [SETPOINT], measurements, [OUTPUT])

    def _statements_across(self, outer: Routine) -> list[Statement]:
        increment = f"outer_{INCREMENT}"
        excess = f"{OUTPUT} - inner_{WANTED}"
        note = "Anti-windup across the cascade"
        if self._across is Windup.TRACKING:
            meaning = "sample time / (outer tt * inner kp)"
            unwinding = outer.times("UNWIND_ACROSS", self._tracking_across, excess, meaning)
            return [Statement(increment, f"{increment} + {unwinding}", note)]
        if self._across is Windup.CLAMP:
            pushes = "<" if self.loops["inner"].proportional_gain > 0 else ">"
            return [Statement(increment, "0", note, f"{increment} * ({excess}) {pushes} 0")]
        return []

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
        blocks = {name: block.to_dict() for name, block in self.loops.items()}
        return {"type": "Cascade"} | blocks | ({} if self.anti_windup else {"anti_windup": False})

    def __repr__(self) -> str:
        text = super().__repr__()
        return text if self.anti_windup else f"{text[:-1]}, anti_windup=False)"

    def to_control(self) -> Any:
        """The inner and the outer controller, as a dict of python-control systems."""
        return {name: block.to_control() for name, block in self.loops.items()}


def _with_inner_closed(spectrum: Spectrum, inner: Block) -> Curve:
    """From the inner set-point r to the outer output, where u = Kr r + Ky y."""
    G = spectrum.response[:, :, 0].T
    Kr, Ky = inner.system.at(spectrum.points)[:, 0].T
    return Curve(spectrum.omega, G[_OUTER] * Kr / (1 - G[_INNER] * Ky))
