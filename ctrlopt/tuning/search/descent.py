"""A local search: sequential quadratic programming in a trust region, by finite differences.

It is the S∞QP method with a second-order correction and damped BFGS updates, as in chapter 18 of
Nocedal and Wright, "Numerical Optimization". Metrics such as the overshoot are the largest of
several peaks, so optima often lie on kinks. As in a bundle method, the tangent planes of nearby
points stay in the model, which lets a step follow a kink.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .landscape import Landscape
from .subproblem import PENALTY, Planes, best_step


@dataclass(frozen=True)
class _SqpConstants:
    # Lengths are in the landscape's coordinates, where 0.01 is 1 % of a gain.
    difference_step: float = 1e-3
    first_radius: float = 0.7
    largest_radius: float = 1.5
    least_radius: float = 1e-3
    # The planes of points within this distance, and so many trust radii, stay in the model.
    bundle_radius: float = 0.2
    bundle_radii: float = 3.0
    # A step is taken if it achieves the first share of what it promised, and the trust region
    # grows from the second.
    acceptable: float = 0.1
    good: float = 0.6
    growth: float = 2.0
    shrinkage: float = 0.45
    first_curvature: float = 0.2
    # A kink looks like endless curvature, and a flat stretch like none.
    curvature_range: tuple[float, float] = (1e-3, 1e4)
    # Powell's damping keeps this share of the curvature along a step.
    least_curvature_share: float = 0.2
    # A step must promise this share of the cost or, outside the limits, of the violation.
    cost_tolerance: float = 2e-4
    violation_tolerance: float = 5e-3
    base_steps: int = 20
    steps_per_parameter: int = 8
    # A descent is given up if this many steps like its latest would not catch up with a rival.
    steps_to_catch_up: int = 8
    # A trial outside the limits is corrected if it achieves less than this share of its promise.
    worth_a_correction: float = 0.6
    # Within the limits, a step is the last if it promises less than this, and falls short of it.
    last_promise: float = 0.0


_USUAL = _SqpConstants()
# Near an optimum a long step would only be taken back, and the last gradient only confirms it.
_NEAR = _SqpConstants(
    first_radius=0.05,
    first_curvature=3.0,
    cost_tolerance=7e-4,
    worth_a_correction=math.inf,
    last_promise=6e-3,
)


class Site(NamedTuple):
    """A point of a landscape, with its [log cost, constraints]."""

    point: np.ndarray
    values: np.ndarray

    @property
    def violation(self) -> float:
        return self.values[1:].max(initial=0.0)

    def merit(self, cost_weight: float = 1.0) -> float:
        return cost_weight * self.values[0] + PENALTY * self.violation


class _Tangent(NamedTuple):
    site: Site
    jacobian: np.ndarray


class SqpDescent:
    """Lowers the merit from one site.

    Args:
        cost_weight: How much the cost counts beside the violation. With 0, any feasible point ends
            the descent.
        is_near: Whether the start is known to lie near an optimum.
    """

    def __init__(
        self, landscape: Landscape, start: Site, cost_weight: float = 1.0, *, is_near: bool = False
    ) -> None:
        self._constants = _NEAR if is_near else _USUAL
        self._landscape = landscape
        self._cost_weight = cost_weight
        self._radius = self._constants.first_radius
        self._hessian = self._constants.first_curvature * np.eye(len(start.point))
        self._centre = self._tangent(start)
        self._bundle: list[_Tangent] = []

    def run(self, rival: float = math.inf) -> Site:
        """Where it ends. It ends early if it is too slow to reach a rival's merit."""
        steps = self._constants.base_steps + self._constants.steps_per_parameter * len(
            self._hessian
        )
        for _ in range(steps):
            here = self._centre.site
            planes = self._planes()
            step, multipliers = self._step(planes)
            promised = planes.merit(0 * step) - planes.merit(step) - step @ self._hessian @ step / 2
            in_reach = here.merit(self._cost_weight) - self._constants.steps_to_catch_up * promised
            if promised <= self._tolerance() or in_reach > rival:
                break
            if last := self._try(step, promised, planes, multipliers):
                return last
            if self._radius < self._constants.least_radius:
                break
        return self._centre.site

    def _tolerance(self) -> float:
        if violation := self._centre.site.violation:
            return self._constants.violation_tolerance * PENALTY * violation
        return self._constants.cost_tolerance * self._cost_weight if self._cost_weight else math.inf

    def _try(
        self, step: np.ndarray, promised: float, planes: Planes, multipliers: np.ndarray
    ) -> Site | None:
        """Take the step if it achieves enough, and adapt the trust region. Return a last site."""
        before = self._centre.site.merit(self._cost_weight)

        def achieved(site: Site | None) -> float:
            return (
                -math.inf if site is None else (before - site.merit(self._cost_weight)) / promised
            )

        trial = self._site_after(step)
        if trial and trial.violation and achieved(trial) < self._constants.worth_a_correction:
            trial = max(trial, self._corrected(planes, trial), key=achieved)
        inside = [site for site in (self._centre.site, trial) if site and not site.violation]
        if inside and promised < self._constants.last_promise and achieved(trial) < 1:
            return min(inside, key=Site.merit)
        length = np.abs(step).max()
        if trial is not None and achieved(trial) >= self._constants.acceptable:
            self._move_to(trial, planes, multipliers)
            if achieved(trial) >= self._constants.good:
                grown = min(self._constants.growth * length, self._constants.largest_radius)
                self._radius = max(self._radius, grown)
            return None
        self._radius = self._constants.shrinkage * length
        if trial is not None and length <= self._constants.bundle_radius:
            self._bundle.append(self._tangent(trial))
            self._radius = (self._radius + length) / 2  # The model has learnt, so it shrinks less.
        return None

    def _corrected(self, planes: Planes, trial: Site) -> Site | None:
        """The step again, with each constraint's planes moved by their error at the trial."""
        heights = planes.offsets + planes.slopes @ (trial.point - self._centre.site.point)
        modelled = np.full(len(trial.values), -np.inf)
        np.maximum.at(modelled, planes.functions, heights)
        errors = np.append(0.0, (trial.values - modelled)[1:])
        step, _ = self._step(planes._replace(offsets=planes.offsets + errors[planes.functions]))
        return self._site_after(step)

    def _move_to(self, site: Site, planes: Planes, multipliers: np.ndarray) -> None:
        old = self._centre
        self._centre = self._tangent(site)
        self._bundle.append(old)
        weights = np.bincount(planes.functions, multipliers)
        weights[0] = self._cost_weight
        gradient_change = weights @ (self._centre.jacobian - old.jacobian)
        self._hessian = _bfgs(self._hessian, site.point - old.site.point, gradient_change)

    def _planes(self) -> Planes:
        """The centre's tangent planes, and those nearby, lowered so that none passes above it."""
        here = self._centre.site
        reach = min(self._constants.bundle_radius, self._constants.bundle_radii * self._radius)
        self._bundle = [
            each for each in self._bundle if np.abs(each.site.point - here.point).max() <= reach
        ]
        tangents = [self._centre, *self._bundle]
        errors = [
            np.abs(site.values + jacobian @ (here.point - site.point) - here.values)
            for site, jacobian in tangents
        ]
        functions = np.tile(np.arange(len(here.values)), len(tangents))
        offsets = np.append(0.0, here.values[1:])[functions] - np.concatenate(errors)
        slopes = np.vstack([tangent.jacobian for tangent in tangents])
        weights = np.where(functions == 0, self._cost_weight, 1.0)
        return Planes(functions, weights * offsets, weights[:, None] * slopes)

    def _step(self, planes: Planes) -> tuple[np.ndarray, np.ndarray]:
        point = self._centre.site.point
        lower = np.maximum(-self._radius, -point)
        upper = np.minimum(self._radius, self._landscape.widths - point)
        return best_step(planes, self._hessian, lower, upper)

    def _site_after(self, step: np.ndarray) -> Site | None:
        point = self._centre.site.point + step
        (values,) = self._landscape.values([point])
        return None if values is None else Site(point, values)

    def _tangent(self, site: Site) -> _Tangent:
        """By forward differences, or backward ones at a bound and where a trial fails."""
        widths = self._landscape.widths
        size = np.minimum(self._constants.difference_step, widths / 2)
        steps = np.diag(np.where(site.point + size > widths, -size, size))
        jacobian = np.zeros((len(site.values), len(steps)))
        for axis, values in enumerate(self._landscape.values(site.point + steps)):
            step = steps[axis]
            if values is None:
                step = -step
                (values,) = self._landscape.values([site.point + step])
            if values is not None:
                jacobian[:, axis] = (values - site.values) / step[axis]
        return _Tangent(site, jacobian)


def _bfgs(hessian: np.ndarray, s: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The damped update for a step s and the change y of the Lagrangian's gradient."""
    Hs = hessian @ s
    modelled = s @ Hs
    least = _USUAL.least_curvature_share * modelled
    if s @ y < least:
        share = (modelled - least) / (modelled - s @ y)
        y = share * y + (1 - share) * Hs
    updated = hessian - np.outer(Hs, Hs) / modelled + np.outer(y, y) / (s @ y)
    curvatures, axes = np.linalg.eigh(updated)
    return axes * np.clip(curvatures, *_USUAL.curvature_range) @ axes.T
