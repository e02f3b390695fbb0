"""From a simulator to its operating points, each with a linear model.

1. Two runs in open loop, with and without a step of the input, give a first model.
2. A gentle controller for that model, the *holder*, brings the simulator to an operating point.
   Every later run repeats its inputs, and so starts from the same state of rest.
3. In the same run the set-point makes three small steps, to which the point's model is fitted.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_number, significant
from ctrlopt.identify.fit import fit_model
from ctrlopt.identify.log import LogFormat, read_log
from ctrlopt.identify.model import IdentifiedModel
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.pid import PI, PID
from ctrlopt.tuning.controllers.rules import noise_cap
from ctrlopt.tuning.controllers.start import Aims
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.plants.nonlinear import point_name
from ctrlopt.tuning.plants.stepped.holding import ClosedLoopTest, floor_of
from ctrlopt.tuning.plants.stepped.law import law_of
from ctrlopt.tuning.plants.stepped.mismatch import mismatch_of
from ctrlopt.tuning.plants.stepped.opaque import (
    Approach,
    OpaqueSystem,
    advancing,
    forgiving,
    pieces_of,
)
from ctrlopt.tuning.plants.stepped.point import IdentifiedPoint
from ctrlopt.tuning.plants.stepped.probe import FirstLook, first_look
from ctrlopt.tuning.plants.stepped.rest import Patience
from ctrlopt.tuning.plants.stepped.runs import PythonRun
from ctrlopt.tuning.plants.stepped.simulator import SimulatedPlant, output_of
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Timing


@dataclass(frozen=True)
class _CommissioningConstants:
    # A first look may end on a ramp after so many samples. The longer one is the last resort, since
    # that ramp may have been the start of an inverse response.
    least_ramps: tuple[int, ...] = (256, 8192)
    holder_ms: float = 1.4
    # In turn, the holders allow for so many times the dead time on top of it, and take that for at
    # least this share of the first look's length.
    spare_delays: tuple[float, ...] = (1.0, 2.0, 6.0)
    least_delay: float = 0.02
    # The test's first step moves the input by about this share of the first look's step,
    test_share: float = 0.02
    # but the output by no less than so many times what it does at rest, or this share of itself.
    least_test_in_floors: float = 10.0
    least_test_share: float = 1e-4
    # Noise widens the margins, so up to half the set-point step it moves by so many times that.
    ample_test_in_floors: float = 50.0
    # If the fit is not good, as behind backlash, the test is repeated so many times as large.
    larger_tests: tuple[float, ...] = (10.0, 50.0)
    # It is repeated, up to so many times, if its model allows a holder with so many times the gain
    # and with so many samples to spare.
    most_speed_ups: int = 2
    much_faster: float = 4.0
    spare_samples: int = 2
    # In a response to be judged, an error has to stay below this share of its peak.
    tolerance: float = 1e-3
    # A simulator that moves by more than this share of the step while at rest gets a duration,
    restless: float = 2e-3
    # of so many times what the holder takes to settle. Beyond this share it is not at rest at all.
    duration_in_settling_times: float = 2.0
    most_restless: float = 0.25
    # A run may be given up after so many of those times.
    patience_in_settling_times: float = 4.0


_CONSTANTS = _CommissioningConstants()
_GOOD, _FAIR, _POOR = range(3)
_ON_A_LIMIT = (
    "With the input on its limit, {}, the output is {}. Give other operating_points or limits."
)
_NO_REST = (
    "Start it nearer to that point, with u0 and its initial states, or give gains that hold it "
    "there as x0. If it is noisy, give a step well above the noise."
)


class _Tested(NamedTuple):
    """The fit to a test, and how long the holder took to settle in it."""

    fit: IdentifiedModel
    settling_time: float

    @property
    def rank(self) -> int:
        return ("good", "fair", "poor").index(self.fit.quality.verdict)


def commissioned(
    plant: SimulatedPlant, controller: Controller, step: float, given: Controller | None
) -> list[PlantModel]:
    """The plant at each operating point.

    Args:
        controller: It gives the sample time and the limits.
        step: The size of the set-point step that is to be judged.
        given: Gains that are known to work, which are the holder of last resort.
    """
    pieces_of(Timing(controller.dt, controller.computing_delay), plant.dt or controller.dt)
    key = controller.dt, tuple(controller.bounds()[:, 0].tolist()), step
    if key not in plant.known_points:
        plant.known_points[key] = _Commissioning(plant, *key, given).points()
    return plant.known_points[key]


class _Commissioning:
    def __init__(
        self,
        plant: SimulatedPlant,
        dt: float,
        controller_limits: tuple[float, float],
        step: float,
        given: Controller | None,
    ) -> None:
        low, high = controller_limits
        limits = max(low, plant.input_range[0]), min(high, plant.input_range[1])
        if not limits[0] < limits[1]:
            raise ValueError(
                f"The controller's limits lie outside the input's, {plant.input_range}."
            )
        self._plant = plant
        self._timing = Timing(dt)
        self._simulator_step = plant.dt or dt
        self._pieces = pieces_of(self._timing, self._simulator_step)
        self._limits = limits
        self._can_wind_up = limits != controller_limits
        self._step = abs(step)
        self._given = given
        self._u0 = float(np.clip(plant.u0, *limits))
        self._looks: dict[int, tuple[FirstLook, Plant]] = {}
        self._runs = 0

    def points(self) -> list[PlantModel]:
        name = self._plant.name
        if self._plant.levels is None:
            look, _ = self._look(_CONSTANTS.least_ramps[0])
            return [self._point(look.start, name)]
        return [self._point(y, point_name(name, np.array([y]))) for y in self._plant.levels]

    def _look(self, least_ramp: int) -> tuple[FirstLook, Plant]:
        if least_ramp not in self._looks:
            simulator = self._plant.simulator
            look = first_look(simulator, self._u0, self._limits, self._pieces, least_ramp)
            self._runs += look.runs
            self._looks[least_ramp] = look, _model_of(self._fitted(look.inputs, look.response))
        return self._looks[least_ramp]

    def _point(self, level: float, name: str) -> IdentifiedPoint:
        advice = _NO_REST
        for look, test, holder in self._attempts():
            size = _test_size(look, holder, level, floor=0.0)
            errors = test.hold(level, min(self._step, 10 * size), _CONSTANTS.tolerance)
            floor = floor_of(errors)
            if floor <= _CONSTANTS.most_restless * self._step:
                starts_there = look.rests and abs(level - look.start) <= look.noise
                slack = 3 * floor + _CONSTANTS.tolerance * self._step
                approach = test.approach(level, slack, is_needed=not starts_there)
                if found := self._identified(test, look, holder, approach, floor):
                    approach = self._shortened(approach, look, holder, found.fit, floor)
                    return self._described(name, approach, floor, look, *found)
            elif test.rests_on(self._limits):
                u, y = test.run.controls[-1], test.run.outputs[-1]
                advice = _ON_A_LIMIT.format(format_number(u), format_number(y))
        raise ValueError(
            f"The simulator could not be brought to rest at y = {format_number(level)}. {advice}"
        )

    def _attempts(self) -> Iterator[tuple[FirstLook, ClosedLoopTest, Controller]]:
        """New runs, each for when the one before has failed. It shows what the next allows for."""
        for least_ramp in _CONSTANTS.least_ramps:
            look, model = self._look(least_ramp)
            for factor in _CONSTANTS.spare_delays:
                is_unstable = np.any(model.poles.real > 0)
                spare = factor * max(model.delay, _CONSTANTS.least_delay * look.duration)
                holder = self._holder_for(model, 0.0 if is_unstable else spare)
                if holder is None:
                    break
                test = self._started(holder, look)
                yield look, test, holder
                if test.rests_on(self._limits):
                    break
                if np.isfinite(test.run.outputs).all():
                    model = _model_of(self._fitted(*test.signals()))
            if self._given is not None and "kp" in self._given.params:
                yield look, self._started(self._given, look), self._given
            if len(look.response) > _CONSTANTS.least_ramps[-1]:
                return

    def _holder_for(self, model: Plant, spare_delay: float) -> Controller | None:
        aims = Aims(_CONSTANTS.holder_ms, noise_cap(model))
        family = Family([Plant(model.system, model.delay + spare_delay)], self._timing)
        kinds = (kind(dt=self._timing.dt, limits=self._limits) for kind in (PI, PID))
        starts = (each.fixed_at(each.start(family, aims).values) for each in kinds)
        return next(
            (each for each in starts if FrequencyView(family.spectra[0], each).stable), None
        )

    def _started(self, holder: Controller, look: FirstLook) -> ClosedLoopTest:
        simulator = self._plant.simulator
        self._runs += 1
        y = output_of(simulator.reset(), "reset")
        advance = forgiving(advancing(simulator, self._simulator_step))
        run = PythonRun(self._pieces, law_of(holder), advance, self._u0, y, y)
        integral_time = holder.familiar_values.get("ti", 0.0)
        return ClosedLoopTest(run, look.duration, integral_time)

    def _identified(
        self,
        test: ClosedLoopTest,
        look: FirstLook,
        holder: Controller,
        approach: Approach,
        floor: float,
    ) -> _Tested | None:
        """A slow holder shows little of a fast loop's band, so a faster one may follow."""
        level = approach.y0
        ample = min(_CONSTANTS.ample_test_in_floors * floor, self._step / 2)

        def size_for(holder: Controller) -> float:
            return max(_test_size(look, holder, level, floor), ample)

        best = self._tested(test, level, size_for(holder))
        if best is None:
            return None
        for _ in range(_CONSTANTS.most_speed_ups):
            faster = self._holder_for(_model_of(best.fit), _CONSTANTS.spare_samples * test.dt)
            if not faster or not _is_much_faster(faster, holder):
                break
            test.run.hand_over(law_of(faster), approach.u0, level)
            again = self._tested(test, level, size_for(faster))
            if again is None:
                return best
            holder = faster
            best = again if again.rank < _POOR or best.rank == _POOR else best
        for factor in _CONSTANTS.larger_tests:
            if best.rank == _GOOD:
                break
            again = self._tested(test, level, factor * _test_size(look, holder, level, floor))
            best = again if again and again.rank < best.rank else best
        return best

    def _shortened(
        self,
        approach: Approach,
        look: FirstLook,
        holder: Controller,
        fit: IdentifiedModel,
        floor: float,
    ) -> Approach:
        """Every run repeats it, so a holder that suits the point's own model is worth one more."""
        model = _model_of(fit)
        spare = max(model.delay, _CONSTANTS.spare_samples * self._timing.dt)
        faster = self._holder_for(model, spare) if len(approach.inputs) else None
        if faster is None or not _is_much_faster(faster, holder):
            return approach
        test = self._started(faster, look)
        errors = test.hold(approach.y0, self._step / 10, _CONSTANTS.tolerance)
        other = test.approach(approach.y0, approach.slack, is_needed=True)
        rests = floor_of(errors) <= 2 * floor + _CONSTANTS.tolerance * self._step / 10
        return other if rests and len(other.inputs) < len(approach.inputs) else approach

    def _tested(self, test: ClosedLoopTest, level: float, size: float) -> _Tested | None:
        steps = test.small_steps(level, size, _CONSTANTS.tolerance)
        return steps and _Tested(self._fitted(steps.u, steps.y, steps.r), steps.settling_time)

    def _fitted(self, u: np.ndarray, y: np.ndarray, r: np.ndarray | None = None) -> IdentifiedModel:
        columns = {"time": self._timing.dt * np.arange(len(y)), "control": u, "measurement": y}
        if r is not None:
            columns["setpoint"] = r
        return fit_model([read_log(columns, LogFormat(), ("setpoint", "control"), keep_gaps=True)])

    def _described(
        self,
        name: str,
        approach: Approach,
        floor: float,
        look: FirstLook,
        fit: IdentifiedModel,
        settling: float,
    ) -> IdentifiedPoint:
        plant = self._plant
        model = _model_of(fit)
        remarks = [
            f"The simulator rests at y = {format_number(approach.y0, 6)} with u = "
            f"{format_number(approach.u0)}. Stability and the values marked (model) are those of "
            f"{fit.formula}, identified from small steps there. The margins allow for its error."
        ]
        if self._can_wind_up:
            low, high = map(format_number, self._limits)
            remarks.append(
                f"Its input is clipped to between {low} and {high}. Give the controller those "
                "limits, or its integral can wind up."
            )
        duration = plant.duration
        if duration is None and floor > _CONSTANTS.restless * self._step:
            duration = significant(_CONSTANTS.duration_in_settling_times * settling, 2)
            remarks.append(
                f"Its output moves by {format_number(floor, 2)} even at rest, so a response has no "
                "end. Choose one with duration=."
            )
        patience = Patience(
            earliest=max(settling / 2, 4 * model.delay),
            enough=_CONSTANTS.patience_in_settling_times * max(settling, look.duration),
            tolerance=_CONSTANTS.tolerance,
            floor=2 * floor,
        )
        system = OpaqueSystem(plant.simulator, self._simulator_step, approach, patience, duration)
        system.runs = self._runs
        self._runs = 0
        log = fit.experiments[0].log
        mismatch = mismatch_of(model.spectrum(self._timing), log.signals["control"], log.y)
        return IdentifiedPoint(model, system, name, remarks, fit, mismatch)


def _is_much_faster(one: Controller, other: Controller) -> bool:
    gains = ((one.params[name], other.params.get(name, 0.0)) for name in ("kp", "ki"))
    return any(abs(new) > _CONSTANTS.much_faster * abs(old) for new, old in gains)


def _test_size(look: FirstLook, holder: Controller, level: float, floor: float) -> float:
    gain = max(abs(holder.params["kp"]), abs(look.step) / np.ptp(look.response))
    return max(
        _CONSTANTS.test_share * abs(look.step) / gain,
        _CONSTANTS.least_test_share * abs(level),
        _CONSTANTS.least_test_in_floors * floor,
    )


def _model_of(fit: IdentifiedModel) -> Plant:
    knowledge = fit.knowledge
    return Plant((knowledge.num, knowledge.den), knowledge.delay)
