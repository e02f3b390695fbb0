"""Which step to take: a first design, local descents, and wide steps between them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...history import History, best_index, violation
from ..base import Estimate, Memo, Method
from ..design import clearance, unvisited_point
from .local import K, LocalModel
from .trust import TrustStep
from .wide import has_steps, wide_step

D = dict(nn=1.6, nug=-16, ev=2, kn=0.5, ks=0.8, sn=5, blow=30, sfar=300, sfree=1.6, snug=-14, over=1.2,
    nnug=-3, nnugs=2., nfree=1., nkn=0., nks=1., nr=0.3, nrk=1., ndaring=1.0, ncands=60, nrad=0.25, nsig=1,
    craw=2., cq=0.5, cfree=1., caution=0.3, cgain=0.01, cshrink=.85, freach=4., flabel=1.5, flen=0., fnug=-3.,
    daring=0.15, tiny=0.05, busy=0.3, cands=30, gs=0.3, pgs=.5, pmin=.15, pshare=0.5, maxiter=20, ftol=1e-4,
    recent=25, levels=2, top=0.4, gtop=0.7, nc=200, edge=0.02, elite=0.3, es=1., wr=0.3, acq=5., gacq=2., thin=0.05,
    ri=0.22, r0=0.22, grow=2.5, keep=0.8, shrink=0.65, gsh=0.5, rmax=.5, tol=3e-5, stall=3, giveup=0.1, looks=1.,
    switch=1, basin=0.25, wi=1.5, rs=1., npess=0.5)
K.update(D)


@dataclass(frozen=True)
class Auto(Method):
    """The default method. It has no settings."""

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        dimension, count = history.dimension, len(history.costs)
        enough = dimension + 1 if history.budget is None else min(dimension, history.budget // 2) + 1
        if count < max(enough, 2) or history.best is None:
            return _first_point(history, enough, rng)
        if not np.ptp(history.costs) and not np.ptp(violation(history.constraints).clip(0, 1e300)):
            return _anywhere(history, rng)
        best = history.points[history.best]
        if history.noisy:
            model = _noisy_model(history, memo)
            move = TrustStep(model, K["nrad"] * _stretch(history), rng).move()
            return move.point
        if has_steps(history):
            memo.pop("descent", None)
            if count < K["wi"] * dimension + 2:
                return rng.uniform(0.15, 0.85, dimension)
            return wide_step(history, memo, rng, around=best)
        return _Campaign(history, memo, rng).propose()

    def recommend(self, history: History, rng: np.random.Generator) -> Estimate:
        memo: Memo = {}
        for _ in range(4):
            model = _noisy_model(history, memo)
        step = TrustStep(model, K["nrad"] * _stretch(history), rng).best_offset(-K["npess"])
        return Estimate(model.frame.cube(step), float(model.cost(step[None])[0]), 0.0, history.constraints[history.best])


def _noisy_model(history: History, memo: Memo) -> LocalModel:
    centre = _row(history, memo.get("centre"))
    centre = history.best if centre is None else centre
    model = LocalModel(history, centre, memo.setdefault("model", {}), use_signal=K["nsig"])
    scores = model.promise(model.points, -K["npess"]) + 1e3 * model.misses(model.points, 0.0)
    scores[~history.inside[model.rows]] = np.inf
    memo["centre"] = int(history.numbers[model.rows[scores.argmin()]])
    return model


def _row(history: History, number: int | None) -> int | None:
    if number is None:
        return None
    row = int(np.searchsorted(history.numbers, number))
    return row if row < len(history.numbers) and history.numbers[row] == number else None


def _stretch(history: History) -> float:
    return math.sqrt(history.dimension / 3)


def _anywhere(history: History, rng: np.random.Generator) -> np.ndarray:
    point = unvisited_point(history, rng)
    return rng.random(history.dimension) if point is None else point


def _first_point(history: History, enough: int, rng: np.random.Generator) -> np.ndarray:
    """The middle, then one step from the best point along each of d perpendicular directions."""
    dimension, space = history.dimension, history.space
    index = len(history.costs) + len(history.pending)
    if not len(history.visited):
        return rng.uniform(0.45, 0.55, dimension)
    if history.best is None and len(history.costs) and not len(history.pending) + len(history.failed):
        return np.clip(history.points[history.costs.argmin()], 0, 1)
    if not index or index >= max(enough, 2) or (history.best is None and not len(history.pending)):
        return _anywhere(history, rng)
    origin = history.pending[0] if history.best is None else history.points[history.best]
    turn = np.linalg.qr(np.random.default_rng(history.seed).normal(size=(dimension, dimension)))[0]
    step = K["ri"] * math.sqrt(_stretch(history)) * turn[index - 1]
    step *= (-0.8) ** len(history.failed) if len(history.failed) < 4 else rng.uniform(-1, 1)
    step = np.where(np.abs(origin + step - 0.5) > 0.5, -step, step)
    return np.where(space.unordered, rng.random(dimension), origin + step)


class _Campaign:
    def __init__(self, history: History, memo: Memo, rng: np.random.Generator) -> None:
        self.history, self.memo, self.rng = history, memo, rng
        self.bottoms = memo.setdefault("bottoms", [])

    def propose(self) -> np.ndarray:
        history, memo = self.history, self.memo
        leader = int(history.numbers[history.best])
        descent = memo.get("descent")
        if descent is not None:
            self._learn(descent)
        if descent is None or descent["centre"] != leader:
            late = history.budget is not None and history.budget - history.spent <= min(history.dimension + 3, history.budget // 8)
            if leader not in self.bottoms:
                descent = self._begin(leader)
            elif (late or memo.get("polish")) and memo.get("rest", {}).get("centre") == leader:
                descent = memo["descent"] = memo.pop("rest")
                descent.update(tolerance=descent["tolerance"] * 1e-3, trail=[], open=[])
                self.bottoms.remove(leader)
        memo["polish"] = False
        if descent is not None and self._exhausted(descent, leader):
            self._end(descent, leader)
            descent = None
        if descent is None and (poll := self._poll()) is not None:
            return poll
        if descent is None and memo["looks"] <= 0 and (start := self._fresh_start()) is not None:
            descent = self._begin(start)
        if descent is None:
            memo["looks"] -= 1
            memo.setdefault("scouts", []).append(history.number)
            del memo["scouts"][:-100]
            return wide_step(history, memo, self.rng, around=None)
        centre = _row(history, descent["centre"])
        model = LocalModel(history, centre, descent["model"], use_signal=descent["signal"])
        move = TrustStep(model, descent["radius"], self.rng).move()
        if not history.is_new(history.space.snap(move.point[None])[0]):
            self._end(descent, leader)
            return wide_step(history, memo, self.rng, around=None)
        descent["open"].append([history.number, move.length * descent["radius"], move.gain, move.probe, len(history.pending)])
        if K.get("trace"): print(history.number, f"last={history.costs[-1]:.6g} viol={violation(history.constraints[-1:])[0]:.2g} c={history.costs[centre]:.6g} r={descent['radius']:.2g} l={move.length:.2f} g={move.gain:.2g}", "P" * move.probe, "S" * bool(model.signal), move.point.round(3))
        return move.point

    def _begin(self, number: int) -> Memo:
        radius = K["r0"] * _stretch(self.history) * (K["rs"] if self.bottoms else 1)
        self.memo["descent"] = {"centre": number, "radius": radius, "open": [], "trail": [], "model": {}, "signal": True, "tolerance": K["tol"]}
        return self.memo["descent"]

    def _end(self, descent: Memo, leader: int) -> None:
        memo = self.memo
        self.bottoms.append(descent["centre"])
        del memo["descent"]
        memo.update(converged=True, looks=int(K["looks"] * self.history.dimension) + 2)
        if descent["centre"] != leader:
            memo["polish"] = True
        elif descent["radius"] > 1e-8 and descent["tolerance"] > 1e-13:
            memo["rest"] = descent

    def _learn(self, descent: Memo) -> None:
        history = self.history
        waiting = []
        for entry in descent["open"]:
            number, length, expected, probe, company = entry
            row, centre = _row(history, number), _row(history, descent["centre"])
            if row is None and len(history.pending) and history.number - number < 3 * len(history.pending):
                waiting.append(entry)
                continue
            radius, pair = descent["radius"], [centre, row]
            better = row is not None and best_index(history.costs[pair], history.constraints[pair], history.inside[pair]) == 1
            gain = -math.inf if row is None else history.costs[centre] - history.costs[row]
            if probe:
                radius *= K["gsh"] ** (1 / (1 + company) ** K.get("cpow", 1.5))
            elif better:
                trusted = gain > 0.3 * expected or expected <= 0
                radius = max(K["keep"] * radius, (K["grow"] if trusted else 1) * length)
            else:
                radius *= (K["cshrink"] if gain > 0 else K["shrink"]) ** (1 / _stretch(history) / (1 + company) ** K.get("cpow2", .5))
            if K["switch"] and not probe:
                if descent["signal"]:
                    descent["fails"] = 0 if gain > K.get("swr", 0) * abs(expected) else descent.get("fails", 0) + 1
                    descent["signal"] = descent["fails"] < K["switch"]
                elif not better or K.get("back"):
                    descent.update(signal=True, fails=0)
            if better:
                descent["centre"] = number
            descent["radius"] = min(max(radius, 1e-9), K["rmax"] * _stretch(history))
            centre = _row(history, descent["centre"])
            descent["trail"].append([float(history.costs[centre]), float(violation(history.constraints[[centre]])[0])])
        descent["open"] = waiting
        del descent["trail"][: -self._window() - 1]

    def _window(self) -> int:
        return self.history.dimension + K["stall"] + 2 * len(self.history.pending)

    def _exhausted(self, descent: Memo, leader: int) -> bool:
        history, trail = self.history, descent["trail"]
        centre = _row(history, descent["centre"])
        if descent["centre"] != leader:
            known = history.points[[_row(history, n) for n in self.bottoms[-50:]]]
            if clearance(history.points[[centre]], known)[0] < K.get("merge", .08) * _stretch(history):
                return True
        if descent["radius"] <= 1e-8:
            return True
        if len(trail) <= self._window():
            return False
        (old_cost, old_miss), (cost, miss) = trail[0], trail[-1]
        if old_miss > 0:
            return miss >= 0.99 * old_miss and descent["radius"] < 0.01
        first = np.sort(history.costs[: 2 * history.dimension + 2])
        lowest = history.costs[history.best]
        gap = np.sort(np.abs(first - lowest))[len(first) // 4]
        if descent["centre"] != leader:
            return old_cost - cost <= max(K["giveup"] * (cost - lowest), K["tol"] * gap)
        return old_cost - cost <= descent["tolerance"] * gap and descent["radius"] < K.get("rconv", .02)

    def _poll(self) -> np.ndarray | None:
        history = self.history
        if not history.space.discrete.any():
            return None
        others = self.rng.permutation(history.space.neighbours(history.points[history.best]))
        point = next((x for x in others if history.is_new(x)), None)
        if point is not None:
            self.memo.setdefault("scouts", []).append(history.number)
        return point

    def _fresh_start(self) -> int | None:
        history, memo = self.history, self.memo
        rows = np.array([r for n in memo.get("scouts", []) if (r := _row(history, n)) is not None], int)
        known = history.points[[_row(history, n) for n in self.bottoms[-50:]]]
        rows = rows[clearance(history.points[rows], known) > K["basin"] * _stretch(history)]
        index = best_index(history.costs[rows], history.constraints[rows], history.inside[rows])
        if index is None:
            return None
        memo["scouts"].remove(int(history.numbers[rows[index]]))
        return int(history.numbers[rows[index]])
