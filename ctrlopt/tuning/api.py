"""`tune`, `tradeoff` and `evaluate`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import real_number, suggestion
from ctrlopt.engine.minimize import minimize as run_minimize

from .controllers.base import Controller
from .controllers.pid import PID
from .controllers.scheduled import Scheduled
from .controllers.structure import Structure
from .export.difference import DifferenceEquation
from .loops.bench import Bench
from .loops.setup import Setup, set_up
from .metrics.base import Metric, Spec
from .metrics.goal import Goal, SpecsLike
from .metrics.parse import parse_cost
from .plants.family import todays_weights
from .results.design import Design
from .results.tradeoff import Tradeoff
from .search.job import bench_for, refuse_improper
from .search.scheduled import averaged
from .search.simulators import with_operating_points, with_stepped_plants
from .search.spans import default_span
from .search.sweep import Sweep
from .search.timed import tuned_in_time

# A curve with more points shows nothing more.
MAX_LIMITS = 100


def tune(
    plant: Any,
    controller: Controller | None = None,
    minimize: Metric | str | None = None,
    subject_to: SpecsLike = (),
    *,
    step: ArrayLike | None = None,
    load: ArrayLike | None = None,
    horizon: float | None = None,
    x0: Any = None,
    seed: int | None = 0,
    **options: Any,
) -> Design:
    """Find the controller with the least cost that is stable and meets the specs.

        design = tune(Plant(control.tf(1, [8, 1]), delay=1), PI(), subject_to=[Overshoot() <= 10])

    Unless a cost or spec names Ms, Mt or a margin, the controller is also held to Ms <= 1.6. Unless
    one limits the control effort, its noise gain is capped. Both give way if they cannot be met.

    With a plant from `fit_plant`, every limit holds for all plausible plants, and the nominal cost
    is minimised. A controller without `dt` is sampled like the log, and quiet under its noise.

    Args:
        plant: A `Plant`, a `NonlinearPlant`, a `SimulatedPlant` or a python-control system. A list
            or dict of them is tuned for the worst case.
        controller: Such as `PI()`, with any gains fixed. By default, `PID()`, with the set-point
            weights of the one that ran during a fitted plant's log.
        minimize: A metric or a sum of them. By default, the mean of set-point and load IAE, each
            relative to that of the starting rule.
        subject_to: Specs, such as `[Ms() <= 1.4, SettlingTime() < 20]`.
        step: The size of the set-point step, or one for each loop. By default 1, or for a fitted
            plant less, or negative, if the output limits call for it.
        load: The size of the load step at the plant's input. By default 1, or less, or negative,
            if the output limits call for it.
        horizon: When integrals such as IAE end. By default, once the error has died away.
        x0: The gains that run today, as a dict or a controller. The search starts from them and
            the table shows them.
        seed, options: Those of `ctrlopt.minimize`. `budget` counts all rounds of the search; by
            default each round runs until it converges. `max_time` includes the set-up, and the
            final check gets three seconds more.
    """
    _check_options(options)
    goal = Goal(minimize, subject_to)
    setup, tunable = _set_up_to_tune(plant, controller, goal, step, load, horizon, x0)
    return tuned_in_time(setup, tunable, goal, x0, {"seed": seed, **options})


def tradeoff(
    plant: Any,
    controller: Controller | None = None,
    minimize: Metric | str | None = None,
    subject_to: SpecsLike = (),
    *,
    against: Metric | str = "Ms",
    limits: ArrayLike | None = None,
    step: ArrayLike | None = None,
    load: ArrayLike | None = None,
    horizon: float | None = None,
    x0: Any = None,
    seed: int | None = 0,
    budget: int | None = None,
    progress: bool | None = None,
) -> Tradeoff:
    """Find the least cost for each of several limits on one metric, to choose between them.

        curve = tradeoff(plant, PI(), minimize=IAE("load"), against=Ms(), limits=[1.3, 1.5, 1.7])
        design = curve.at(1.5)

    Args:
        against: Any metric. Its limits are upper ones, or lower ones for a margin or a bandwidth.
            They replace such a limit in `subject_to`.
        limits: By default, the usual values of Ms, Mt or a margin. For any other metric, from the
            value that it has at the least cost to nearly the best that it can have.
        x0: The gains that run today, which the table and the plot mark.
        budget: That of each search. The other arguments are those of `tune`.
    """
    metric = parse_cost(against) if isinstance(against, str) else against
    if not isinstance(metric, Metric):
        raise TypeError(f"against must be a metric, such as Ms(); got {against!r}.")
    limit_on = partial(Spec, metric, ">=" if metric.larger_is_better else "<=")
    given = Goal(minimize, subject_to)
    goal = Goal(given.cost, [spec for spec in given.specs if not spec.is_like(limit_on(0))])
    specs = [] if limits is None else list(map(limit_on, _checked_limits(limits)))
    every = Goal(goal.cost, [*goal.specs, *(specs or [limit_on(0)])])
    setup, tunable = _set_up_to_tune(plant, controller, every, step, load, horizon, x0)
    options = {"seed": seed, "budget": budget, "progress": progress}
    if not specs:
        tuned_for = partial(tuned_in_time, setup, tunable, x0=x0, options=options)
        specs = list(map(limit_on, default_span(metric, goal, tuned_for)))
    distinct = {spec.limit: spec for spec in specs}
    loosest_first = sorted(distinct.values(), key=lambda spec: -spec.sign * spec.limit)
    if setup.family.is_costly or isinstance(tunable, Scheduled):
        goals = (Goal(goal.cost, [spec, *goal.specs]) for spec in loosest_first)
        designs = [tuned_in_time(setup, tunable, each, x0, options) for each in goals]
    else:
        designs = Sweep(setup, tunable, goal, x0, options).designs(loosest_first)
    by_limit = {spec.limit: design for spec, design in zip(loosest_first, designs, strict=True)}
    return Tradeoff(specs, [by_limit[spec.limit] for spec in specs])


def evaluate(
    plant: Any,
    controller: Any,
    minimize: Metric | str | None = None,
    subject_to: SpecsLike = (),
    *,
    step: ArrayLike | None = None,
    load: ArrayLike | None = None,
    horizon: float | None = None,
) -> Design:
    """Check a given controller, with the same table and plots as `tune`. No limits are added.

    Args:
        controller: One with every gain fixed, such as `PI(kc=3, ti=200)` or
            `PID.from_form("series", ...)`; a python-control system; a `DifferenceEquation`; a
            dict of gains; the text of `Design.to_json`; or a design. The other arguments are
            those of `tune`.
    """
    goal = Goal(minimize, subject_to)
    setup, given = _set_up(plant, as_controller(controller), goal, step, load, horizon)
    fixed = given.fixed_at(dict.fromkeys(given.optional_filters, 0.0))
    if fixed.free:
        raise ValueError(f"Checking needs a value for every gain. Give {', '.join(fixed.free)}.")
    refuse_improper(setup, ideal=fixed.ideal)
    bench = Bench(setup)
    notes: list[str] = []
    if goal.scenarios and bench.is_stable(fixed):
        bench, notes = bench_for(bench, fixed, goal)
    return Design(averaged(goal, fixed), fixed, bench, notes=notes)


def as_controller(given: Any) -> Controller:
    """A controller from any of the forms that a design exports."""
    if isinstance(given, Controller):
        return given
    if isinstance(given, Design):
        return given.tuned
    if isinstance(given, type) and issubclass(given, Controller):
        raise TypeError(f"Write {given.__name__}(), with the brackets.")
    if isinstance(given, DifferenceEquation):
        return PID.from_difference_equation(given)
    if isinstance(given, str | Mapping):
        from .specfile import controller_from  # It needs pydantic, which is slow to import.

        return controller_from(given)
    return Structure(lambda: given, {})


def _set_up_to_tune(
    plant: Any, controller: Any, goal: Goal, step: Any, load: Any, horizon: float | None, x0: Any
) -> tuple[Setup, Controller]:
    tunable = PID(**todays_weights(plant)) if controller is None else as_controller(controller)
    if not tunable.free:
        raise ValueError("Every parameter is fixed, so there is nothing to tune. Use evaluate().")
    return _set_up(plant, tunable, goal, step, load, horizon, x0)


def _set_up(
    plant: Any,
    controller: Controller,
    goal: Goal,
    step: Any,
    load: Any,
    horizon: float | None,
    x0: Any = None,
) -> tuple[Setup, Controller]:
    plant, controller = with_operating_points(plant, controller, step, x0)
    setup, controller = set_up(plant, controller, goal, step, load, horizon)
    return with_stepped_plants(setup, controller), controller


def _checked_limits(limits: ArrayLike) -> list[float]:
    values = np.ravel(np.array(limits, dtype=object)).tolist()
    if not 0 < len(values) <= MAX_LIMITS:
        raise ValueError(f"Give from 1 to {MAX_LIMITS} limits; got {len(values)}.")
    return [real_number("Each of the limits", value) for value in values]


def _check_options(options: Mapping[str, Any]) -> None:
    own = set(inspect.signature(tune).parameters) - {"options"}
    passed_on = set(inspect.signature(run_minimize).parameters) - {"objective", "space", "model"}
    for name in options:
        if name not in passed_on:
            hint = suggestion(name, sorted(own | passed_on))
            raise TypeError(f"tune() has no option {name!r}. {hint}")
