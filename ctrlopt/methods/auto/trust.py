"""The step inside a trust region: an ellipsoid in the local model's metric, cut to the cube."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize

from ...surrogates.process import believing
from ..design import clearance
from .local import K, LocalModel

# One unit of expected violation outweighs any gain in cost.
_PENALTY = 1e3


@dataclass(frozen=True)
class Move:
    """A proposal. `length` is a share of the radius; `gain` is the fall in cost expected."""

    point: np.ndarray
    length: float
    gain: float
    probe: bool


class TrustStep:
    """Minimises the local model, or probes where it knows least if that would repeat a point."""

    def __init__(self, model: LocalModel, radius: float, rng: np.random.Generator) -> None:
        self.model, self.rng, self.history = model, rng, model.history
        self.space, self.frame = model.history.space, model.frame
        self.reach = radius / self.frame.unit
        self.to_ball = model.metric / self.reach
        noisy = self.history.noisy
        self.daring = K["ndaring"] if noisy else K["daring"]
        self.caution = K["caution"]

    def move(self) -> Move:
        history, model = self.history, self.model
        step = self.best_offset(self.daring)
        known = self.frame.local(history.points[model.rows]) @ self.to_ball
        here = (step @ self.to_ball)[None]
        crowded = clearance(here, known)[0] < K["tiny"]
        if crowded and model.limits and not history.noisy:
            # On a constraint the slope is not zero, so even a tiny step may gain.
            gain = -model.promise(step[None], 0.0)[0]
            crowded = gain < K["cgain"] and not (history.constraints[model.rows[0]] > 0).any()
            crowded |= clearance(here, known)[0] < 1e-5
        point = self.frame.cube(step)
        if history.noisy and crowded:
            point = history.points[model.rows[np.linalg.norm(known - here, axis=1).argmin()]]
            if ((point >= 0) & (point <= 1)).all():
                crowded, step = False, self.frame.local(point)
        waiting = self.frame.local(history.pending) @ self.to_ball
        busy = clearance(here, waiting)[0] < K["busy"] * max(np.linalg.norm(here), 0.3)
        probe = crowded or busy or not (history.noisy or history.is_new(point))
        if probe:
            step = self._probe(step)
        before, after = model.cost(np.array([0 * step, step]))
        length = float(np.linalg.norm(step @ self.to_ball))
        return Move(self.frame.cube(step), length, float(before - after), bool(probe))

    def best_offset(self, daring: float) -> np.ndarray:
        """The valid offset with the best promise among those expected to be feasible."""
        space, count = self.space, K["cands"] if not self.history.noisy else K["ncands"]
        starts = self._valid(self._around(0.0, self.rng.random(count)))
        if space.discrete.any():
            starts = np.vstack([starts, self._valid(np.zeros((1, space.dimension)))])
        step = self._descend(self._best_of(starts, daring), space.unordered, daring)
        if self.model.signal and K["over"] > 1 and not self.model.limits:
            step *= min(K["over"], 1 / max(np.linalg.norm(step @ self.to_ball), 1e-9))
        step = self._valid(step[None])[0]
        if not space.discrete.any():
            return step
        # Rounding moves the best values of the other parameters.
        others = self.frame.local(space.neighbours(self.frame.cube(step)))
        others = others[np.linalg.norm(others @ self.to_ball, axis=1) < 1.5]
        options = np.vstack([step, others])
        options = options[self._order(options, daring)[:2]]
        options = np.array([self._descend(each, space.discrete, daring) for each in options])
        return self._best_of(self._valid(options), daring)

    def _around(self, middle: np.ndarray | float, lengths: np.ndarray) -> np.ndarray:
        directions = self.rng.standard_normal((len(lengths), self.space.dimension))
        directions *= (lengths / np.linalg.norm(directions, axis=1))[:, None]
        return middle + np.linalg.solve(self.to_ball, directions.T).T

    def _valid(self, offsets: np.ndarray) -> np.ndarray:
        return self.frame.local(self.space.snap(self.frame.cube(offsets)))

    def _order(self, offsets: np.ndarray, daring: float) -> np.ndarray:
        model = self.model
        scores = model.promise(offsets, daring) + _PENALTY * model.misses(offsets, self.caution)
        return np.argsort(scores, kind="stable")

    def _best_of(self, offsets: np.ndarray, daring: float) -> np.ndarray:
        return offsets[self._order(offsets, daring)[0]]

    def _probe(self, step: np.ndarray) -> np.ndarray:
        """A new point near `step`, where the model is least sure."""
        history, model, gp = self.history, self.model, self.model.gp
        length = K["gs"]
        if len(history.pending):
            length = max(K["pgs"] * np.linalg.norm(step @ self.to_ball), K["pmin"])
        options = self._valid(self._around(step, np.full(40, length)))
        if self.space.discrete.any():
            others = self.frame.local(self.space.neighbours(self.frame.cube(step)))
            if self.space.discrete.all():
                options = np.vstack([options, others])
        taken = self.frame.local(np.vstack([history.pending[-30:], history.failed[-10:]]))
        gp = gp.with_values(np.zeros(len(gp.points)))
        gp = believing(gp, taken[np.linalg.norm(taken, axis=1) < 30], 0.0)
        gp.scale = 1.0
        options = options[self._order(options, 0.0)]
        doubt = gp.predict(options)[1]
        doubt[int(len(options) * (K["pshare"] if len(history.pending) or model.limits else 1)) :] *= 1e-3
        fresh = (x for x in options[np.argsort(-doubt)] if history.is_new(self.frame.cube(x)))
        return next(fresh, step)

    def _descend(self, start: np.ndarray, fixed: np.ndarray, daring: float) -> np.ndarray:
        """SLSQP over the free axes, in units of the radius. A last variable takes up violations."""
        model, reach, free = self.model, self.reach, ~fixed
        if not free.any():
            return start
        size, slack = int(free.sum()), int(bool(model.limits))
        ball = (self.to_ball @ self.to_ball)[np.ix_(free, free)] * reach**2

        def offset(v: np.ndarray) -> np.ndarray:
            full = start.copy()
            full[free] = v[:size] * reach
            return full

        def objective(v: np.ndarray) -> tuple[float, np.ndarray]:
            value, rise = model.promise_slope(offset(v), daring)
            gradient = np.full(len(v), _PENALTY**0.5)
            gradient[:size] = rise[free] * reach
            return value + _PENALTY**0.5 * v[size:].sum(), gradient

        known: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

        def room(v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """What must stay >= 0, and its Jacobian."""
            if (key := v.tobytes()) not in known:
                pull = ball @ v[:size]
                values, rows = [[1 - v[:size] @ pull]], [-2 * pull[None]]
                for gp in model.limits:
                    mean, spread, mean_rise, spread_rise = gp.predict_slope(offset(v))
                    values.append(v[size] / _PENALTY**0.5 - mean - self.caution * spread - 1e-6)
                    rows.append(-(mean_rise + self.caution * spread_rise)[free].T * reach)
                jacobian = np.vstack(rows)
                if slack:
                    jacobian = np.c_[jacobian, np.r_[0, np.full(len(jacobian) - 1, _PENALTY**-0.5)]]
                known[key] = np.concatenate(values), jacobian
            return known[key]

        low, high = (self.frame.local(np.array([[0.0], [1.0]])) / reach)[:, free]
        first = np.concatenate([start[free] / reach, np.zeros(slack)])
        if slack:
            first[-1] = max(-room(first)[0][1:].min(), 0) * _PENALTY**0.5
            known.clear()
        found = minimize(
            objective,
            first,
            jac=True,
            method="SLSQP",
            bounds=Bounds(np.r_[low, np.zeros(slack)], np.r_[high, np.full(slack, np.inf)]),
            constraints={"type": "ineq", "fun": lambda v: room(v)[0], "jac": lambda v: room(v)[1]},
            options={"maxiter": K["maxiter"], "ftol": K["ftol"]},
        ).x[:size]
        if not np.isfinite(found).all():
            return start
        return offset(found / max(np.sqrt(found @ ball @ found), 1.0))
