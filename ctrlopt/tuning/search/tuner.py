"""The one owner of a tuning search, from a prepared job to its design.

A *round* is one study, in one box and on one bench, followed by the final check of its best
controller. `plan.py` chooses its trials. Rounds follow each other for seven reasons:

1. The best lies on a bound that we chose, and the cost is still falling. The box moves and widens.
2. The final check disagrees with the search. The grids get finer, and the limits back off.
3. The default limits cannot be met. The search finds how nearly they can, and tunes for that.
4. Nothing is feasible. The search restarts from random points of a wide box.
5. A gain is so small that it has no effect, and so no gradient. It is tried at larger values.
6. The cost has a settling time. A limit below the one reached leads down to its next step.
7. A limit fails on a plausible plant that the search did not simulate. That plant joins it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctrlopt.tuning.controllers.box import Box
from ctrlopt.tuning.controllers.start import Values
from ctrlopt.tuning.loops.bench import Bench, BoxObjective
from ctrlopt.tuning.metrics.base import Metric
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.results.assessment import Assessment
from ctrlopt.tuning.results.design import Design, design_of

from . import notes, probes
from .defaults import infeasibility, relaxed
from .job import Job, cautious_starts, uncapped_starts
from .rounds import Round, Rounds, with_more_room
from .shaping_notes import on_shaping


@dataclass(frozen=True)
class _TunerConstants:
    # A box that we choose spans this factor each way, and as much again each time that it moves.
    box_factor: float = 6.0
    most_widenings: int = 3
    restart_box_factor: float = 100.0
    # A gain that has no effect is tried at these multiples.
    revivals: tuple[float, ...] = (10.0, 100.0, 1000.0)
    # A metric that jumps is pushed to each of these shares of its value. A limit that is out of
    # reach flattens the swings too. That is repeated so many times, while the cost falls this much.
    ratchets: tuple[float, ...] = (0.5, 0.7, 0.9)
    most_ratchets: int = 4
    least_ratchet_gain: float = 0.01
    # The final check may move the cost by this share of itself,
    cost_agreement: float = 3e-3
    # or by this share of the first trial's cost, which counts where the least cost is near 0.
    negligible_cost: float = 1e-4
    # Each time that it disagrees, the grids and the back-off of the limits grow by these factors.
    density_growth: int = 2
    back_off_growth: float = 3.0
    most_refinements: int = 2
    # Plausible plants join a search at most so many times.
    most_exchanges: int = 8


_CONSTANTS = _TunerConstants()


class Tuner:
    """Searches one job."""

    def __init__(self, job: Job, rounds: Rounds) -> None:
        self._job = job
        self._rounds = rounds
        self._idle: dict[Assessment, list[list[str]]] = {}

    def design(self) -> Design:
        job = self._job
        if not job.start_is_stable:
            start = job.controller.fixed_at(job.start)
            return Design(job.goal, start, job.bench, notes=[notes.on_none_stable(job.bench)])

        best = self._best(job.goal, job.bench, job.start, job.other_starts)
        if not best.found.success and self._rounds.may_go_on():
            best = self._with_relaxed_defaults(best) if job.defaults else self._restarted(best)
        best = self._revived(best)
        for metric in job.goal.cost.leaves() if job.goal.cost else ():
            if metric.jumps:
                best = self._ratcheted(best, metric)
        best = self._with_the_defaults_that_it_meets(best)
        return design_of(
            best.found,
            baseline=job.baseline,
            baseline_name=job.baseline_name,
            notes=self._remarks(best),
            values=best.values,
            evaluations=self._rounds.evaluations,
            closest_miss=not best.found.success,
            last_round=best.result,
        )

    def _remarks(self, best: Round) -> list[str]:
        job = self._job
        remarks = job.notes + self._notes_on_gains(best) + notes.on_lag_ratios(best.found)
        remarks += notes.on_time_scale(best.found) + on_shaping(job.controller, best.found)
        remarks += notes.on_relaxing(
            job.defaults, best.found.goal, beside_users_specs=bool(job.users_specs)
        )
        if self._rounds.store is not None and len(self._rounds.history) > 1:
            remarks.append(notes.FIRST_ROUND_STORED)
        if self._rounds.is_out_of_time:
            remarks.append(notes.SEARCH_OUT_OF_TIME)
        return remarks

    def _best(
        self, goal: Goal, bench: Bench, values: Values, others: Sequence[Values] = ()
    ) -> Round:
        """Rounds for one goal, until the best is inside its box and its grids are adequate."""
        job = self._job
        is_near = job.start_is_near and goal is job.goal
        widenings = 0
        refinements = 0
        exchanges = 0
        previous: Round | None = None
        tried: list[tuple[Round, BoxObjective]] = []
        while True:
            box = Box(job.controller, values, _CONSTANTS.box_factor * (1 + widenings), others)
            back_off = max(job.back_off, _CONSTANTS.back_off_growth**refinements)
            objective = BoxObjective(box, goal, bench, back_off)
            latest = self._rounds.run(
                objective,
                [values, *others],
                is_costly=job.is_costly,
                is_near=is_near,
                seeks_islands=job.seeks_islands,
                may_be_rugged=job.may_be_rugged and previous is None,
            )
            tried.append((latest, objective))
            wants_more_room = _has_improved(latest, previous) and probes.bounds_matter(latest)
            may_go_on = self._rounds.may_go_on() and not latest.found.unjudged
            may_widen = may_go_on and widenings < _CONSTANTS.most_widenings
            may_refine = may_go_on and refinements < _CONSTANTS.most_refinements
            may_exchange = self._rounds.may_go_on() and exchanges < _CONSTANTS.most_exchanges
            others = ()
            if may_exchange and (overlooked := _overlooked_plants(latest)):
                exchanges += 1
                bench = bench.with_critical(overlooked)
                others = () if latest.found.stable else [job.start]
            elif may_widen and wants_more_room:
                widenings += 1
            elif may_refine and _final_check_disagrees(latest):
                refinements += 1
                bench = bench.scaled(density=_CONSTANTS.density_growth)
            elif previous is not None and previous.found.success and not latest.found.success:
                return previous
            else:
                latest = with_more_room(tried)
                is_unbounded = wants_more_room and widenings == _CONSTANTS.most_widenings
                return replace(latest, is_unbounded=is_unbounded)
            previous = latest
            values = latest.values
            bench = bench.made_for(latest.found.tuned, goal.scenarios)

    def _restarted(self, missed: Round, *also_near: Values) -> Round:
        """The best for the same goal from random starts, or else the same miss."""
        job = self._job
        goal = missed.found.goal
        centres = [*also_near, job.start, *cautious_starts(job, goal)]
        box = Box(job.controller, missed.values, _CONSTANTS.restart_box_factor, centres)
        if not (self._rounds.may_go_on() and box.is_continuous):
            return missed
        objective = BoxObjective(box, goal, missed.found.bench, back_off=1.0)
        latest = self._rounds.run(objective, [missed.values, *centres], scatters=True)
        if latest.result.success and self._rounds.may_go_on():
            latest = _passing(self._best_from(latest, goal), latest)
        return _passing(latest, missed)

    def _with_relaxed_defaults(self, missed: Round) -> Round:
        """Find how nearly the defaults can be met beside the user's specs, and tune for that."""
        job = self._job
        least_excess = Goal(infeasibility(job.defaults), job.users_specs)
        nearest = self._best_from(missed, least_excess, [job.start, *uncapped_starts(job)])
        if not nearest.found.success:
            nearest = self._restarted(nearest)
        if not nearest.found.success:
            return missed
        limits = [relaxed(default, nearest.found.loops) for default in job.defaults]
        # The user's specs can hide a basin that is within the defaults too.
        if job.users_specs and limits != job.defaults:
            unrelaxed = self._restarted(missed, nearest.values)
            if unrelaxed.found.success:
                return unrelaxed

        goal = Goal(job.goal.cost, job.users_specs + limits)
        best = replace(nearest, found=replace(nearest.found, goal=goal), is_unbounded=False)
        if not self._rounds.may_go_on():
            return best
        return _passing(self._best_from(nearest, goal, [missed.values]), best)

    def _with_the_defaults_that_it_meets(self, best: Round) -> Round:
        """Once one default has given way, another that was relaxed may hold after all."""
        goal = best.found.goal
        specs = goal.specs
        for default in self._job.defaults:
            if default not in specs and default.holds(best.found.value(default.metric)):
                specs = [default if spec.metric is default.metric else spec for spec in specs]
        if specs == goal.specs:
            return best
        return replace(best, found=replace(best.found, goal=Goal(goal.cost, specs)))

    def _revived(self, best: Round) -> Round:
        """The best with larger values of its idle gains, if that is better."""
        others = [
            best.values | {name: factor * best.values[name]}
            for name in self._idle_terms(best)
            for factor in _CONSTANTS.revivals
        ]
        if not others:
            return best
        revived = self._best_from(best, best.found.goal, others)
        return revived if revived.found.success and _has_improved(revived, best) else best

    def _ratcheted(self, best: Round, metric: Metric) -> Round:
        """Push a metric of the cost down its steps, for as long as that lowers the cost."""
        for _ in range(_CONSTANTS.most_ratchets):
            pushed = (self._pushed(best, metric, share) for share in _CONSTANTS.ratchets)
            better = next(filter(None, pushed), None)
            if better is None:
                break
            best = better
        return best

    def _pushed(self, best: Round, metric: Metric, share: float) -> Round | None:
        """Limit a metric to a share of its value, and let go again. None if that gains nothing."""
        goal = best.found.goal
        limit = share * best.found.value(metric)
        if not (best.found.success and 0 < limit < math.inf and self._rounds.may_go_on()):
            return None
        pushed = self._best_from(best, Goal(goal.cost, [*goal.specs, metric <= limit]))
        if self._rounds.may_go_on():
            released = self._best_from(pushed, goal)
        else:
            released = replace(pushed, found=replace(pushed.found, goal=goal))
        gain = best.found.cost - released.found.cost
        is_better = gain > _CONSTANTS.least_ratchet_gain * abs(best.found.cost)
        return released if is_better and released.found.success else None

    def _best_from(self, earlier: Round, goal: Goal, others: Sequence[Values] = ()) -> Round:
        bench = earlier.found.bench.made_for(earlier.found.tuned, goal.scenarios)
        return self._best(goal, bench, earlier.values, others)

    def _idle_terms(self, best: Round) -> list[str]:
        """The tuned gains that might as well be 0."""
        return [names[0] for names in self._idle_groups(best) if len(names) == 1]

    def _idle_groups(self, best: Round) -> list[list[str]]:
        """Of each tuned gain alone and of those that scale the loop, which might as well be 0."""
        if not best.found.success or best.is_unbounded or not self._rounds.may_go_on():
            return []
        if not self._job.may_have_idle_terms:
            return []
        if best.found not in self._idle:
            groups = [[name] for name in self._job.controller.term_gains if name in best.values]
            if len(scaling := self._scaling_gains()) > 1:
                groups.append(scaling)
            self._idle[best.found] = probes.idle_groups(best, groups)
        return self._idle[best.found]

    def _scaling_gains(self) -> list[str]:
        """The gains that together scale the whole loop. Empty if one of them is fixed."""
        controller = self._job.controller
        terms = [name for name in controller.term_gains if controller.settings.get(name, 0) != 0]
        is_whole = any(name.endswith("kp") for name in terms)
        return terms if is_whole and set(terms) <= set(controller.free) else []

    def _notes_on_gains(self, best: Round) -> list[str]:
        """About gains whose best value is 0 or infinite."""
        if best.found.success and best.is_unbounded:
            raises_a_gain = any(best.edges.get(k) == 1 for k in self._job.controller.term_gains)
            is_stronger = raises_a_gain or probes.is_noisier_beyond(best)
            return [notes.on_no_minimum(best.edges, is_stronger=is_stronger)]
        scaling = self._scaling_gains()
        if scaling in self._idle_groups(best):
            return [notes.on_no_minimum(dict.fromkeys(scaling, -1), is_stronger=False)]
        return notes.on_idle_terms(self._idle_terms(best))


def _passing(preferred: Round, otherwise: Round) -> Round:
    return preferred if preferred.found.success else otherwise


def _overlooked_plants(latest: Round) -> list[int]:
    """The plausible plants that fail the final check of a round which seemed to succeed."""
    if not latest.result.success:
        return []
    critical = latest.found.bench.setup.critical
    return [index for index in latest.found.failing_plants if index not in critical]


def _has_improved(latest: Round, previous: Round | None) -> bool:
    """Whether the search is still getting somewhere. One that is infeasible always may be."""
    if not latest.result.success:
        return True
    cost = latest.found.cost
    cost_before = previous.found.cost if previous and previous.found.success else math.inf
    return cost < cost_before - probes.LEAST_IMPROVEMENT * abs(cost)


def _final_check_disagrees(latest: Round) -> bool:
    """Whether its verdict or cost differs from what the search saw on its own grids."""
    if latest.result.success and not latest.found.success:
        return True
    costs = latest.result.trials.cost
    first_cost = abs(costs[0]) if len(costs) and np.isfinite(costs[0]) else 0.0
    return not math.isclose(
        latest.found.cost,
        latest.result.fun,
        rel_tol=_CONSTANTS.cost_agreement,
        abs_tol=_CONSTANTS.negligible_cost * first_cost,
    )
