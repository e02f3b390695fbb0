"""One run of a closed loop, which goes on for a block of samples at a time."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.deadline import check_deadline
from ctrlopt.tuning.simulation.interfaces import Timing

from .kernels import Tape, run_samples
from .law import SteppedLaw

# Times that agree to this many decimals of a sample are the same.
_DECIMALS = 9

# Holds each delayed input for some time, and gives the output at its end.
Advance = Callable[[list[float], float], float]


class SampleGrid(NamedTuple):
    """A sample, cut wherever a delayed input changes.

    Attributes:
        edges: Shape (pieces + 1,), from 0 to the sample time.
        delays: The plant's dead times.
        lags: Shape (pieces, delays): how many samples old the control is that arrives.
    """

    edges: np.ndarray
    delays: np.ndarray
    lags: np.ndarray

    @classmethod
    def of(cls, timing: Timing, count: int, delays: Sequence[float] = (0.0,)) -> SampleGrid:
        """At least so many, of which the cuts at arrivals make more."""
        of_loads = np.array(delays) / timing.dt
        of_controls = of_loads + timing.computing_delay / timing.dt
        cuts = np.concatenate([np.linspace(0, 1, count + 1), of_loads % 1, of_controls % 1])
        _, distinct = np.unique(cuts.round(_DECIMALS), return_index=True)
        shares = cuts[distinct]
        middles = (shares[1:] + shares[:-1]) / 2
        lags = np.ceil(of_controls - middles[:, None]).astype(np.int64)
        return cls(shares * timing.dt, np.array(delays, dtype=float), lags)

    @property
    def dt(self) -> float:
        return float(self.edges[-1])

    @property
    def step(self) -> float:
        """The mean length of a piece."""
        return self.dt / len(self.lags)


class Run(ABC):
    """It starts with the input at u0, and the output at y.

    Attributes:
        controls: That of each sample so far.
        outputs: At the start, and then at the end of each piece. NaN once the plant has failed.
    """

    def __init__(self, pieces: SampleGrid, u0: float, y: float) -> None:
        self.pieces = pieces
        self._earlier = int(pieces.lags.max())
        self._controls = np.full(self._earlier, u0)
        self.outputs = np.array([y])

    @property
    def controls(self) -> np.ndarray:
        return self._controls[self._earlier :]

    @property
    def measured(self) -> np.ndarray:
        """The output at the start of each sample."""
        return self.outputs[: -1 : len(self.pieces.lags)]

    def extend(self, signals: np.ndarray, loads: np.ndarray) -> None:
        """Run a sample for each row. `kernels.run_samples` explains the arguments."""
        check_deadline()
        first = len(self.controls)
        known = len(self.outputs) - 1
        self._controls = np.append(self._controls, np.full(len(signals), np.nan))
        self.outputs = np.append(self.outputs, np.full(loads[:, :, 0].size, np.nan))
        self._fill(first, signals, loads, self._controls[first:], self.outputs[known:])

    @abstractmethod
    def _fill(
        self,
        first: int,
        signals: np.ndarray,
        loads: np.ndarray,
        controls: np.ndarray,
        outputs: np.ndarray,
    ) -> None: ...


class PythonRun(Run):
    """Any law around any plant that can be advanced. The law rests at the measurement y0."""

    def __init__(
        self, pieces: SampleGrid, law: SteppedLaw, advance: Advance, u0: float, y0: float, y: float
    ) -> None:
        super().__init__(pieces, u0, y)
        self.hand_over(law, u0, y0)
        self._advance = advance

    def hand_over(self, law: SteppedLaw, u0: float, y0: float) -> None:
        """Go on under another law, without a bump."""
        self._law = law
        self._variables = law.started(y0, u0)

    def _fill(
        self,
        first: int,
        signals: np.ndarray,
        loads: np.ndarray,
        controls: np.ndarray,
        outputs: np.ndarray,
    ) -> None:
        variables = self._variables
        lengths = np.diff(self.pieces.edges).tolist()
        lags = self.pieces.lags
        y = float(outputs[0])
        for k, (offset, variables["r"], variables["load"]) in enumerate(signals.tolist()):
            check_deadline()
            variables["y"] = y + offset
            exec(self._law.each_sample, variables)
            controls[self._earlier + k] = variables["u"]
            inputs = controls[self._earlier + k - lags] + loads[k]
            for piece, held in enumerate(inputs.tolist()):
                y = self._advance(held, lengths[piece])
                if not math.isfinite(y):
                    return
                outputs[k * len(lengths) + piece + 1] = y


class TapeRun(Run):
    """A law around a differential equation that rests at x, in a kernel."""

    def __init__(
        self,
        pieces: SampleGrid,
        law: Tape,
        plant: Tape,
        x: np.ndarray,
        u0: float,
        y0: float,
        tolerance: float,
    ) -> None:
        super().__init__(pieces, u0, y0)
        self._law = law
        self._plant = plant._replace(registers=plant.registers.copy())
        self._state = np.array([x, x, np.zeros(len(x))])
        self._tolerance = tolerance

    def _fill(
        self,
        first: int,
        signals: np.ndarray,
        loads: np.ndarray,
        controls: np.ndarray,
        outputs: np.ndarray,
    ) -> None:
        run_samples(
            self._law,
            self._plant,
            self.pieces.edges,
            self.pieces.lags,
            first,
            signals,
            loads,
            self._tolerance,
            self._state,
            controls,
            outputs,
        )
