"""What the user decides: plants, controller and steps, checked against each other."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.core.formatting import format_number, significant
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family, as_plants
from ctrlopt.tuning.scenario import LoopSite, Scenario, StepSizes, Stimulus
from ctrlopt.tuning.simulation.interfaces import Timing

from .rest import resting_at

# A computer reads its sensor before it moves the actuator, by this share of a sample at least.
_LEAST_COMPUTING_DELAY = 1e-6
# A default load or step takes at most this share of the room that the actuator has left.
_LOAD_SHARE = 1 / 4
# Each jump of noise costs a continuous rate limit about a hundred steps.
_MOST_NOISE_ON_A_RATE_LIMIT = 5_000
_GIVE_REST = "the plant's input at rest, as in Plant(G, u0=50)"


@dataclass(frozen=True)
class Setup:
    """The experiments on which controllers are judged.

    Attributes:
        sizes: For each plant, the size of each step.
        controlled: The outputs that have a set-point.
        window: When integrals end. None means once the response has died away.
        least_horizon: The shortest on which the goal can be judged.
        critical: The indices of the plausible plants on which a search checks every limit.
        scenarios: The user's own, which the goal reads.
    """

    family: Family
    sizes: list[StepSizes]
    controlled: tuple[int, ...]
    window: float | None = None
    least_horizon: float = 0.0
    critical: tuple[int, ...] = ()
    scenarios: tuple[Scenario, ...] = ()

    @cached_property
    def plausible(self) -> Setup:
        """The same experiments on the plausible plants of the fitted members."""
        plants = self.family.plausible_plants
        sizes = [self.sizes[member] for member, _ in plants.origins]
        return replace(self, family=Family(plants, self.family.timing), sizes=sizes, critical=())

    @property
    def nominal(self) -> Setup:
        """The same experiments, with each fitted model taken for the truth."""
        plants = [plant.nominal for plant in self.family.plants]
        return replace(self, family=Family(plants, self.family.timing), critical=())

    def plant_for(self, index: int, scenario: Scenario) -> PlantModel:
        """One of the plants, at the state of rest from which the scenario starts."""
        plant = self.family.plants[index]
        levels = scenario.first_setpoint
        if levels is None or len(levels) != len(self.controlled):  # `stimuli` refuses the latter.
            return plant
        return resting_at(plant, list(self.controlled), levels, scenario.name)

    def stimuli(self, index: int, scenario: Scenario) -> list[Stimulus]:
        plant = self.plant_for(index, scenario)
        dt = self.family.timing.dt
        site = LoopSite(tuple(plant.y0.tolist()), self.controlled, plant.inputs, dt, bool(plant.dt))
        return scenario.stimuli(self.sizes[index], site)

    def timed_for(self, controller: Controller) -> Setup:
        """The same experiments for a controller whose sample time or computing delay may differ."""
        plants = list(self.family.plants)
        timing = _timing(plants, controller)
        if timing == self.family.timing:
            return self
        if controller.suited_to(plants[0]).dt != controller.dt:
            raise ValueError(f"The plant is discrete, so give the controller dt={plants[0].dt:g}.")
        return replace(self, family=Family(plants, timing))


def set_up(
    plant: Any, controller: Controller, goal: Goal, step: Any, load: Any, horizon: float | None
) -> tuple[Setup, Controller]:
    """The setup for the arguments of `tune`, and the controller with the plant's sample time."""
    plants = as_plants(plant, controller.period)
    if fits := [each for member in plants for each in member.uncertainties]:
        controller = controller.sampled_by_default(max(fit.sample_time for fit in fits))
    if np.size(1 if step is None else step) == plants[0].outputs:
        controller = controller.tracking(range(plants[0].outputs))
    controller = controller.suited_to(plants[0])
    plants = [_resting_within_limits(member, controller) for member in plants]
    if step is None:
        step = _default_step(plants, controller)
    if horizon is not None:
        real_number("horizon", horizon, above=0)

    read_times = [each.sample_times for each in goal.metrics if each.sample_times is not None]
    needed = [times[-1] for times in read_times]
    needed += [spec.metric.horizon_for(spec.limit) for spec in goal.specs]
    setup = Setup(
        family=Family(plants, _timing(plants, controller)),
        sizes=[_step_sizes(member, controller, step, load) for member in plants],
        controlled=tuple(controller.controlled),
        window=horizon,
        least_horizon=max([0.0, *needed]),
        scenarios=tuple(scenario for scenario in goal.scenarios if not scenario.is_step),
    )
    _check_scenarios(setup, controller)
    return setup, controller.prepared_for(setup.family, goal.scenarios)


def check_further(setup: Setup, controller: Controller, scenarios: Iterable[Scenario]) -> None:
    """Refuse a scenario that is asked for later, if a goal could not have had it either."""
    for scenario in scenarios:
        if not scenario.is_step and scenario not in setup.scenarios:
            _check_scenarios(replace(setup, scenarios=(scenario,)), controller)
            controller.prepared_for(setup.family, [*setup.scenarios, scenario])


def _check_scenarios(setup: Setup, controller: Controller) -> None:
    names = Counter(scenario.name for scenario in setup.scenarios)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"Two different scenarios have the name {repeated[0]}. Rename one.")
    for scenario in setup.scenarios:
        (stimulus,) = setup.stimuli(0, scenario)
        assert stimulus.timeline is not None
        has_rate_limit = np.isfinite(controller.rate_limits()).any()
        noise_values = len(stimulus.timeline.noise.jumps)
        if has_rate_limit and not controller.dt and noise_values > _MOST_NOISE_ON_A_RATE_LIMIT:
            raise ValueError(
                f"Each of the {noise_values:,} values of noise in the scenario {scenario.name} "
                "would run into the continuous controller's rate limit. Give the controller its dt."
            )
        for index in range(len(setup.family.plants)):
            plant = setup.plant_for(index, scenario)
            at_rest = _outputs_at_rest(plant, controller)
            if not _within(controller.bounds(), at_rest):
                needs = "input and the inner set-point" if len(at_rest) > plant.inputs else "input"
                raise ValueError(
                    f"The scenario {scenario.name} starts settled, which takes the {needs} "
                    f"{_listed(at_rest)}, outside the limits. Give the plant a state of rest in "
                    "the scenario's units, as in Plant(G, u0=50, y0=65)."
                )


def _outputs_at_rest(plant: PlantModel, controller: Controller) -> np.ndarray:
    """The controller's: the plant's inputs, and then a cascade's inner set-point."""
    return np.concatenate([plant.u0, plant.y0])[: controller.bounds().shape[1]]


def _resting_within_limits(plant: PlantModel, controller: Controller) -> PlantModel:
    """A fit's state of rest is extrapolated, and may lie outside the limits. Any other will do."""
    low, high = controller.bounds()[:, 0]
    if plant.uncertainty is None or plant.static_gain is None or low <= plant.u0[0] <= high:
        return plant
    moved = copy.copy(plant)
    moved.u0 = np.clip([np.mean(plant.uncertainty.input_range)], low, high)
    moved.y0 = plant.y0 + plant.static_gain @ (moved.u0 - plant.u0)
    return moved


def _default_step(plants: list[PlantModel], controller: Controller) -> float:
    """A unit step or, since a log's units are anything, one that the actuator has room for."""
    plant = plants[0]
    if plant.uncertainty is None or plant.static_gain is None or not controller.is_limited:
        return 1.0
    moves = _LOAD_SHARE * (controller.bounds()[:, 0] - plant.u0)
    lowest, highest = np.sort(plant.static_gain.item() * moves).clip(-1, 1)
    return significant(highest if highest >= -lowest else lowest, 2)


def _timing(plants: list[PlantModel], controller: Controller) -> Timing:
    def is_instant(plant: PlantModel) -> bool:
        return plant.dt == 0 and plant.has_feedthrough and plant.dead_times[0] == 0

    if not controller.computing_delay and any(map(is_instant, plants)):
        return Timing(controller.dt, _LEAST_COMPUTING_DELAY * controller.dt)
    return Timing(controller.dt, controller.computing_delay)


def _step_sizes(plant: PlantModel, controller: Controller, step: Any, load: Any) -> StepSizes:
    """The steps for one plant. One that the actuator cannot hold is refused."""
    steps = _vector("step", step, len(controller.controlled))
    where = f" ({plant.name})" if plant.name else ""
    bounds = controller.bounds()
    at_rest = _outputs_at_rest(plant, controller)
    if not _within(bounds, at_rest):
        raise ValueError(
            f"At rest{where} the controller's output is {_listed(at_rest)}, outside its limits. "
            "Give the plant its input at rest, as in Plant(G, u0=50), or widen the limits."
        )

    input_bounds = bounds[:, : plant.inputs]
    moves = _input_moves(plant, controller, steps)
    if moves is not None and plant.is_linear:
        for needed in plant.u0 + moves.T:
            if not _within(input_bounds, needed):
                raise ValueError(
                    f"Holding a set-point step of {_listed(steps)}{where} takes the input "
                    f"{_listed(needed)}, outside the limits. Give another step=, or {_GIVE_REST}."
                )
    if load is None:
        return StepSizes(steps, _default_load(plant, input_bounds, moves))

    loads = _vector("load", load, plant.inputs)
    if not _within(input_bounds, plant.u0 - loads):
        raise ValueError(
            f"Cancelling a load of {_listed(loads)}{where} takes the input "
            f"{_listed(plant.u0 - loads)}, outside the limits. Give another load=, or {_GIVE_REST}."
        )
    return StepSizes(steps, loads)


def _input_moves(plant: PlantModel, controller: Controller, steps: np.ndarray) -> np.ndarray | None:
    """For each set-point step, a column with the change of the inputs that holds it."""
    if plant.static_gain is None or len(steps) != plant.inputs:
        return None
    return np.linalg.pinv(plant.static_gain[controller.controlled]) * steps


def _default_load(plant: PlantModel, bounds: np.ndarray, moves: np.ndarray | None) -> np.ndarray:
    """A unit load, or a smaller or negative one if the actuator lacks the room to cancel that."""
    largest = np.ones(plant.inputs)
    if not plant.is_linear and moves is not None and moves.any(axis=1).all():
        # It should not throw a nonlinear plant further than the set-point step does. On a
        # simulator it should do as much, since noise could hide a unit load, such as one watt.
        like_the_step = np.abs(moves).max(axis=1)
        largest = like_the_step if plant.is_identified else np.minimum(like_the_step, 1)
    room_below = np.minimum(_LOAD_SHARE * (plant.u0 - bounds[0]), largest)
    room_above = np.minimum(_LOAD_SHARE * (bounds[1] - plant.u0), largest)
    return np.where(room_below >= room_above, room_below, -room_above)


def _vector(name: str, given: Any, size: int) -> np.ndarray:
    values = np.array([real_number(name, value) for value in np.ravel(given).tolist()])
    if len(values) not in (1, size) or not values.any():
        each = f", or one for each of {size} channels" if size > 1 else ""
        raise ValueError(f"{name} must be a number other than 0{each}; got {given!r}.")
    return np.resize(values, size)


def _within(bounds: np.ndarray, values: np.ndarray) -> bool:
    return not (np.any(values < bounds[0]) or np.any(values > bounds[1]))


def _listed(values: np.ndarray) -> str:
    return ", ".join(map(format_number, values))
