"""One controller for each output of a square plant."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ctrlopt.tuning.case import LoopName
from ctrlopt.tuning.export.routine import MEASUREMENT, OUTPUT, SETPOINT, Routine, joined
from ctrlopt.tuning.linear.system import System, parallel, routed
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.simulation.interfaces import Clamp, OpenLoop

from .block import Block
from .composite import Composite, prefixed
from .start import Aims, Start, Values, closed_loops, worst_peak

# A start scales the gains of each loop alone by these in turn. An unstable plant may need more.
_DETUNING_FACTORS = (1, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.005, 2, 4)
_MOST_SIGN_PATTERNS = 32
# Detuning further for the last few per cent of Ms would only give a sluggish start. So it ends
# within the first factor of the aim or, failing that, within the second of the least Ms found.
_NEAR_AIM = 1.1
_NEAR_LEAST = 1.2


class Decentralised(Composite):
    """One controller for each output of a square plant. Parameters are named as in "loop0.kp".

    Args:
        loops: The controllers, in the order of the outputs.
        inputs: The input that each drives. By default, the one with its own index.
    """

    def __init__(self, loops: Sequence[Block], *, inputs: Sequence[int] | None = None) -> None:
        if not isinstance(loops, Sequence) or len(loops) < 2:
            raise TypeError("Decentralised needs a list of controllers, such as [PI(), PI()].")
        super().__init__({f"loop{i}": block for i, block in enumerate(loops)})
        self.controlled = list(range(len(loops)))
        self.inputs = self.controlled if inputs is None else list(inputs)
        if sorted(self.inputs) != self.controlled:
            raise ValueError(f"inputs must be an order of {self.controlled}; got {inputs}.")
        if len({block.computing_delay for block in loops}) > 1:
            raise ValueError("All loops need one computing_delay. Add the rest to the plant's.")
        self.dt = loops[0].dt
        self.computing_delay = loops[0].computing_delay

    def suited_to(self, plant: PlantModel) -> Self:
        if not plant.inputs == plant.outputs == len(self.loops):
            raise ValueError(
                f"{len(self.loops)} loops need a plant with as many inputs and outputs; it has "
                f"{plant.inputs} and {plant.outputs}."
            )
        return self._timed(plant)

    def single_loops(self, plant: PlantModel) -> list[PlantModel]:
        return [plant.channel(output, input) for output, input in enumerate(self.inputs)]

    def start(self, family: Family, aims: Aims) -> Start:
        """Each loop's own start, detuned until they work together."""
        alone = [self._start_alone(output, family, aims) for output in self.controlled]
        # Interaction can reverse a loop's gain once the others are closed.
        sign_patterns = itertools.product((1, -1), repeat=len(alone))
        for signs in itertools.islice(sign_patterns, _MOST_SIGN_PATTERNS):
            tried = []
            for factor in _DETUNING_FACTORS:
                values = self._detuned(alone, [sign * factor for sign in signs])
                ms = worst_peak(closed_loops(family.spectra, self, values))
                if ms <= _NEAR_AIM * aims.ms:
                    return Start(values)
                tried.append((ms, values))
            least = min(ms for ms, _ in tried)
            if least < math.inf:
                return Start(next(values for ms, values in tried if ms <= _NEAR_LEAST * least))
        return Start(self._detuned(alone, [1] * len(alone)))

    def _start_alone(self, output: int, family: Family, aims: Aims) -> Values:
        input = self.inputs[output]
        path = family.channel(output, input)
        if not path.spectra[0].response.any():
            raise ValueError(f"Input {input} does not act on output {output}. Give inputs=.")
        return list(self.loops.values())[output].start(path, aims).values

    def _detuned(self, alone: list[Values], factors: Sequence[float]) -> Values:
        values: Values = {}
        for (prefix, block), own, factor in zip(self.blocks.items(), alone, factors, strict=True):
            values |= prefixed(prefix, block.detuned(own, factor))
        return values

    def law(self, instant: float, *, unwinds: bool = True) -> System:
        size = len(self.loops)
        laws = []
        for output, (input, block) in enumerate(zip(self.inputs, self.loops.values(), strict=True)):
            drives = np.eye(size)[:, [input]]
            reads = np.eye(3 * size)[[output, size + output, 2 * size + input]]  # Of [r, y, u].
            laws.append(routed(block.law(instant, unwinds=unwinds), drives, reads))
        return parallel(laws)

    def bounds(self) -> np.ndarray:
        return self._bounds_by_block()[:, np.argsort(self.inputs)]

    def rate_limits(self) -> np.ndarray:
        by_block = np.hstack([block.rate_limits() for block in self.loops.values()])
        return by_block[:, np.argsort(self.inputs)]

    def clamps(self) -> list[Clamp]:
        clamps = []
        first_state = 0
        for input, block in zip(self.inputs, self.loops.values(), strict=True):
            clamps += [Clamp(first_state, input) for _ in block.clamps()]
            first_state += block.law_order
        return clamps

    def routine(self) -> Routine:
        parts = []
        for output, (name, block) in enumerate(self.loops.items()):
            ports = {port: f"{port}_{output}" for port in (SETPOINT, MEASUREMENT)}
            ports[OUTPUT] = f"{OUTPUT}_{self.inputs[output]}"
            parts.append(block.routine().prefixed(f"{name}_", **ports))
        setpoints, measurements, results = (
            [f"{port}_{i}" for i in self.controlled] for port in (SETPOINT, MEASUREMENT, OUTPUT)
        )
        return joined(parts, setpoints, measurements, results)

    def feedback(self, points: np.ndarray) -> np.ndarray:
        K = np.zeros((len(points), len(self.loops), len(self.loops)), dtype=complex)
        for output, block in enumerate(self.loops.values()):
            K[:, self.inputs[output], output] = block.feedback(points)[:, 0, 0]
        return K

    def open_loops(
        self, G: np.ndarray, K: np.ndarray, loop: LoopName, *, one_at_a_time: bool
    ) -> list[OpenLoop]:
        # Users number a loop by its output.
        opened_at = self.inputs[int(loop)] if loop in self.controlled else loop
        if loop is None and one_at_a_time:  # A single loop is the same wherever it is opened.
            opened_at = "input"
        return super().open_loops(G, K, opened_at, one_at_a_time=one_at_a_time)

    @property
    def loop_labels(self) -> list[str]:
        return [f"opened at u{j}" for j in range(len(self.loops))]

    def to_dict(self) -> dict[str, Any]:
        loops = [block.to_dict() for block in self.loops.values()]
        return {"type": "Decentralised", "loops": loops, "inputs": self.inputs}

    def to_control(self) -> Any:
        import control

        nums: list[list[Any]] = [[[0.0] for _ in self.loops] for _ in self.loops]
        dens: list[list[Any]] = [[[1.0] for _ in self.loops] for _ in self.loops]
        for output, (input, block) in enumerate(zip(self.inputs, self.loops.values(), strict=True)):
            entry = control.tf(block.to_control())
            nums[input][output] = entry.num[0][0]
            dens[input][output] = entry.den[0][0]
        return control.tf(nums, dens, self.dt)
