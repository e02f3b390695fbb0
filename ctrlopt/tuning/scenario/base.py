"""A scenario, and the two standard steps."""

from __future__ import annotations

import copy
import hashlib
import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import real_number, whole_number
from ctrlopt.core.formatting import format_number

from .profile import Profile
from .signals import checked_name, checked_signal, checked_times, name_of_file
from .stimulus import LoopSite, StepSizes, Stimulus
from .timeline import Disturbance, Timeline, load_path, path_in_words, sample_times

# With fewer times than this, they are a profile's corners, and say nothing of a sensor's period.
_FEWEST_READINGS = 100


class Scenario:
    """An experiment on a closed loop, from the first of the times t to the last.

        ramp = Scenario([0, 300, 900], setpoint=[20, 80, 80], name="ramp")
        design = tune(plant, PI(), minimize=IAE(ramp) + IAE("load"))

    The loop starts at the plant's state of rest. Each signal has a value for each time, or a row
    if it has several channels. A number, or a single row, holds throughout. Between the times a
    signal lies on a line, and a time that stands twice is a jump.

    Args:
        setpoint: In the output's own units, so that it starts with a step unless it starts at the
            plant's y0. By default it stays there.
        load: A change from rest, which is added to the plant's input.
        through: The load's own model, such as `Plant(G_d, delay=5)`. Its output is then added to
            the plant's output.
        noise: What is added to the measurement. A number, or a single row, is the standard
            deviation of white noise. The metrics read the true output.
        name: What tables and plots call it.
        hold: Whether each value lasts until the next time, in place of the lines.
        relative: Whether the set-point is a change from rest, as suits several operating points.
        settled: Whether the loop starts at rest at the first set-point and the first load.
        measured: Whether a `Feedforward` can read the load.
        noise_period: How often white noise is drawn. By default at each sample of the controller
            or, for a continuous one, as often as the times come.
        seed: That of white noise. Every controller meets the same.

    Attributes:
        moves_setpoint: Whether the output is to follow a change, and not only to reject one.
        is_step: Whether it is a standard step, which lasts until the loop is at rest.
        notes: What had to be assumed in reading its file.
    """

    is_step = False
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        t: ArrayLike,
        setpoint: ArrayLike | None = None,
        load: ArrayLike | None = None,
        *,
        through: Any = None,
        noise: ArrayLike | None = None,
        name: str = "",
        hold: bool = False,
        relative: bool = False,
        settled: bool = False,
        measured: bool = True,
        noise_period: float | None = None,
        seed: int = 0,
    ) -> None:
        self.t = checked_times(t)
        self.setpoint = checked_signal("setpoint", setpoint, len(self.t))
        self.load = checked_signal("load", load, len(self.t))
        self.noise = checked_signal("noise", noise, len(self.t))
        self.path = None if through is None else load_path(through)
        self.hold = bool(hold)
        self.relative = bool(relative)
        self.settled = bool(settled)
        self.measured = bool(measured)
        self.noise_period = noise_period
        if noise_period is not None:
            self.noise_period = real_number("noise_period", noise_period, above=0)
        self.seed = whole_number("seed", seed, least=0)
        self._timelines: dict[LoopSite, Timeline] = {}
        self._check_signals()
        self.moves_setpoint = self.setpoint is not None
        self.name = checked_name(name or f"scenario_{self.digest[:4]}")

    def _check_signals(self) -> None:
        if self.setpoint is None and self.load is None and self.noise is None:
            raise ValueError("Nothing happens in this scenario. Give it a setpoint, load or noise.")
        if self.noise is not None and len(self.noise) == 1 and self.noise.min() < 0:
            raise ValueError("The noise's standard deviation cannot be negative.")
        if self.path is None:
            return
        if self.load is None:
            raise ValueError("`through` is the model of a load, so give the load too.")
        if self.load.shape[1] != self.path.inputs:
            raise ValueError(
                f"The model of the load has {self.path.inputs} inputs, so the load needs as many "
                f"columns; it has {self.load.shape[1]}."
            )

    @classmethod
    def read(
        cls,
        source: Any,
        setpoint: Any = None,
        load: Any = None,
        *,
        time: str | int | None = None,
        time_unit: str | None = None,
        dt: float | None = None,
        window: Any = None,
        sheet: str | int | None = None,
        model_time: str = "s",
        **options: Any,
    ) -> Scenario:
        """The scenario that replays a text file, a workbook or a DataFrame.

        By default each value holds until the next, the loop starts settled at the first row, and
        the name is the file's.

        Args:
            setpoint, load: A column by name or by number from 1, or a list of them. If neither is
                given, those with usual names such as SP and load are read.
            time, time_unit, dt, window, sheet: As for `fit_plant`.
            model_time: The plant's unit of time, to which the file's times are converted.
            options: The other arguments of `Scenario`.
        """
        from .recorded import read_replay  # It needs pandas.

        layout = {"time": time, "time_unit": time_unit, "dt": dt, "window": window, "sheet": sheet}
        replay = read_replay(source, {"setpoint": setpoint, "load": load}, model_time, **layout)
        name = name_of_file(source) if isinstance(source, str | os.PathLike) else ""
        defaults: dict[str, Any] = {"hold": True, "settled": True, "name": name}
        defaults |= replay.signals
        scenario = cls(replay.t, **defaults | options)
        scenario.notes = tuple(replay.notes)
        return scenario

    @staticmethod
    def of(given: ScenarioLike) -> Scenario:
        """The scenario that a name stands for."""
        if isinstance(given, Scenario):
            return given
        for scenario in STANDARD_SCENARIOS:
            if isinstance(given, str) and given == scenario.name:
                return scenario
        raise ValueError(
            f'The scenario must be "setpoint" or "load", or a Scenario; got {given!r}.'
        )

    @property
    def title(self) -> str:
        """Its name in tables and plots."""
        return self.name

    @cached_property
    def digest(self) -> str:
        """Tells its signals and options from those of any other. Stores rely on its spelling."""
        options = self.hold, self.relative, self.settled, self.measured, self.noise_period
        model = None if self.path is None else path_in_words(self.path, self.t[-1])
        digest = hashlib.sha256(repr((*options, self.seed, model)).encode())
        for array in (self.t, self.setpoint, self.load, self.noise):
            digest.update(repr(np.shape(array)).encode())  # type: ignore[arg-type]
            if array is not None:
                digest.update(array.astype("<f8").tobytes())
        return digest.hexdigest()

    @cached_property
    def without_noise(self) -> Scenario:
        """The same set-points and loads, with a perfect sensor."""
        return self._changed(noise=None)

    def prolonged(self, time: float) -> Scenario:
        """Without noise, and with its last values held for so much longer."""

        def held(signal: np.ndarray | None) -> np.ndarray | None:
            return signal if signal is None or len(signal) == 1 else np.vstack([signal, signal[-1]])

        t = np.append(self.t, self.t[-1] + time)
        return self._changed(t=t, setpoint=held(self.setpoint), load=held(self.load), noise=None)

    @property
    def can_end_at_rest(self) -> bool:
        """Not if the model of its load integrates or swings for ever."""
        return self.path is None or not len(self.path.rational.unstable_poles)

    def _changed(self, **attributes: Any) -> Scenario:
        changed = copy.copy(self)
        vars(changed).update(attributes, _timelines={})
        for cached in ("digest", "without_noise", "load_profile"):
            vars(changed).pop(cached, None)
        return changed

    @property
    def first_setpoint(self) -> np.ndarray | None:
        """The levels at which the plant is to rest, if those are not its own."""
        if self.setpoint is None or self.relative or not self.settled:
            return None
        return self.setpoint[0]

    def stimuli(self, sizes: StepSizes, site: LoopSite) -> list[Stimulus]:
        """The simulations that make it up. Raises if it does not fit the loop."""
        try:
            if site not in self._timelines:
                self._timelines[site] = self._timeline(site)
        except ValueError as error:
            raise ValueError(f"In the scenario {self.name}: {error}") from None
        no_steps = np.zeros(len(site.controlled)), np.zeros(site.inputs)
        return [Stimulus(self, site, 0, 1.0, *no_steps, self._timelines[site])]

    def _timeline(self, site: LoopSite) -> Timeline:
        end = float(self.t[-1])
        if end < site.dt:
            raise ValueError(f"it ends before the controller's second sample, at {site.dt:g}.")
        given_load = None if self.load is None else self.load_profile
        load = Profile.zero(site.inputs)
        disturbance = None
        if given_load is not None and self.path is not None:
            disturbance = _at_outputs(Disturbance.of(self.path, given_load, end), site)
        elif given_load is not None:
            _check_columns("load", given_load.channels, site.inputs, "inputs of the plant")
            load = given_load
        timeline = Timeline(
            end,
            self._spacing,
            self._setpoint(site),
            load,
            disturbance,
            self._noise(site),
            given_load if self.measured and given_load else Profile.zero(0),
        )
        return timeline.sampled(site.dt) if site.is_discrete else timeline

    @cached_property
    def load_profile(self) -> Profile:
        """The load as a change from rest, before any model."""
        assert self.load is not None
        return self._profile(self._from_rest(self.load))

    @cached_property
    def _spacing(self) -> float:
        gaps = np.sort(np.diff(np.unique(self.t)))
        return float(gaps[len(gaps) // 2])

    def _profile(self, values: np.ndarray) -> Profile:
        return Profile.of(self.t[: len(values)], values, hold=self.hold)

    def _from_rest(self, values: np.ndarray) -> np.ndarray:
        return values - values[0] if self.settled else values

    def _setpoint(self, site: LoopSite) -> Profile:
        if self.setpoint is None:
            return Profile.zero(len(site.controlled))
        _check_columns("set-point", self.setpoint.shape[1], len(site.controlled), "loops")
        if self.relative or self.settled:
            return self._profile(self._from_rest(self.setpoint))
        return self._profile(self.setpoint - np.take(site.y0, site.controlled))

    def _noise(self, site: LoopSite) -> Profile:
        outputs = len(site.y0)
        if self.noise is None:
            return Profile.zero(outputs)
        if self.noise.size > 1:
            _check_columns("noise", self.noise.shape[1], outputs, "measurements")
        if len(self.noise) > 1:
            return self._profile(self.noise)
        period = self.noise_period or site.dt
        if not period and len(self.t) < _FEWEST_READINGS:
            raise ValueError(
                "white noise needs a period, and the controller is continuous. Give the controller "
                "its dt, or the scenario a noise_period."
            )
        t = sample_times(period or self._spacing, self.t[-1])
        draws = np.random.default_rng(self.seed).standard_normal((len(t), outputs))
        return Profile.of(t, self.noise * draws, hold=True)

    def relative_error(self, errors: np.ndarray, channel: int, size: float) -> np.ndarray:
        """Errors (n, outputs) as the share (n,) of the upset that has yet to settle."""
        largest = np.abs(errors).max(axis=1)
        return largest / (largest.max() or 1.0)

    def described(self, rests: np.ndarray) -> str:
        """What happens in it, for a design whose plants have these set-points at rest."""
        parts = []
        if self.setpoint is not None:
            parts.append(f"set-point {_range(self.setpoint)}{' from rest' * self.relative}")
            steps = self.setpoint[0] - (0.0 if self.relative else rests)
            if steps.any() and not self.settled:
                parts.append(f"with a step of {_range(steps)} at the start")
        if self.load is not None:
            way = "through its own model" if self.path else "at the input"
            parts.append(f"load {_range(self._from_rest(self.load))} {way}")
        if self.noise is not None:
            deviation = self.noise if len(self.noise) == 1 else self.noise.std(axis=0)
            parts.append(f"noise {_range(deviation)}")
        return f"{self.name}, up to t = {format_number(self.t[-1], 6)}: {', '.join(parts)}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and not other.is_step and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[str, str]:
        return self.name, self.digest

    def __repr__(self) -> str:
        return self.name


ScenarioLike = Scenario | str


def _check_columns(signal: str, columns: int, wanted: int, what: str) -> None:
    if columns != wanted:
        raise ValueError(
            f"the {signal} has {columns} column{'s' * (columns > 1)}, and needs {wanted}: one for "
            f"each of the {what}."
        )


def _at_outputs(disturbance: Disturbance, site: LoopSite) -> Disturbance:
    """A model may have an output for each of the plant's, or for each that has a set-point."""
    outputs = len(disturbance.model.C)
    if outputs == len(site.y0):
        return disturbance
    if outputs != len(site.controlled):
        raise ValueError(
            f"the model of the load has {outputs} outputs, and the plant has {len(site.y0)}."
        )
    return disturbance.seen_at(list(site.controlled), len(site.y0))


def _range(values: np.ndarray) -> str:
    ends = (format_number(end, 3) for end in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(ends))


@dataclass(frozen=True, repr=False)
class StandardStep(Scenario):
    """A step in each set-point, or at each input of the plant, in turn. The setup has its sizes."""

    name: str
    moves_setpoint: bool

    is_step = True
    setpoint = load = noise = path = None

    @property
    def title(self) -> str:
        return "set-point" if self.moves_setpoint else "load"

    def step_sizes(self, sizes: StepSizes) -> np.ndarray:
        """The size of its step on each channel, with 0 for one that is left out."""
        return sizes.setpoint if self.moves_setpoint else sizes.load

    def stimuli(self, sizes: StepSizes, site: LoopSite) -> list[Stimulus]:
        at_rest = Stimulus(self, site, 0, 0.0, 0.0 * sizes.setpoint, 0.0 * sizes.load)
        return [
            replace(at_rest, channel=channel, size=float(steps[channel]), **{self.name: steps})
            for channel, steps in enumerate(np.diag(self.step_sizes(sizes)))
            if steps.any()
        ]

    def relative_error(self, errors: np.ndarray, channel: int, size: float) -> np.ndarray:
        if self.moves_setpoint:
            return np.abs(errors[:, channel] / size)
        # A load is in the input's units, so the yardstick is the peak error that it causes.
        return super().relative_error(errors, channel, size)


SETPOINT_STEP = StandardStep("setpoint", moves_setpoint=True)
LOAD_STEP = StandardStep("load", moves_setpoint=False)
# Every design is checked and plotted for these, whatever its goal reads.
STANDARD_SCENARIOS = (SETPOINT_STEP, LOAD_STEP)
