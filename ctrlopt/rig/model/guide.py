"""The model-based method for one state of a rig's study."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.engine.result import Result
from ctrlopt.engine.status import Status
from ctrlopt.engine.study import Study
from ctrlopt.methods.estimate import Estimate
from ctrlopt.methods.model_based import ModelBased
from ctrlopt.methods.model_based.search import Guidance
from ctrlopt.rig.forecast import ForecastingCareful
from ctrlopt.rig.limits import RigLimits
from ctrlopt.rig.notes import Purpose
from ctrlopt.rig.runs import read_notes
from ctrlopt.rig.scoring.goal import unlogged_limits
from ctrlopt.rig.scoring.judge import Judge
from ctrlopt.rig.status import RigStatus
from ctrlopt.threads import one_blas_thread
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.scenario import LOAD_STEP, SETPOINT_STEP
from ctrlopt.tuning.simulation.interfaces import Timing

from .advice import Adviser
from .fit import RigFit
from .goal import GIVING_WAY, given_way, model_goal
from .knowledge import learned, read_logged
from .law import Law
from .plants import Representatives, RigTest
from .simulation import MOST_TICKS
from .twin import RigTwin

# A step that no log holds moves the controller's output by this share of its logged range.
_UNLOGGED_STEP = 0.1


class Guide:
    """The knowledge of a study's logs, with the advice and the next step that follow from it.

    Attributes:
        adviser: None while no model explains the runs.
        why_no_model: The reason for that.
    """

    def __init__(self, study: Study, judge: Judge) -> None:
        self._study = study
        self._judge = judge
        self._notes = read_notes(study)
        self._history = study.history()
        self.knowledge = learned(judge.settings, *read_logged(study))
        self.why_no_model = self.knowledge.why_no_model
        self.adviser: Adviser | None = None
        law, fit = self.knowledge.law, self.knowledge.fit
        if law is not None and fit is not None:
            with one_blas_thread():
                self.adviser = self._adviser(law, fit)
            if self.adviser is None:
                self.why_no_model = "the model does not explain how the runs went"

    @cached_property
    def method(self) -> ModelBased:
        """The study's own, with this guide at hand."""
        stored = self._study.method
        settings = {field.name: getattr(stored, field.name) for field in fields(ModelBased)}
        return _ModelBasedOnRig(
            **settings, limits=self._judge.limits, notes=self._notes, adviser=self.adviser
        )

    def described(self, status: RigStatus) -> RigStatus:
        """The status with what only a model shows. Without one, that counts as not checked."""
        status = replace(status, controller=self.knowledge.finding)
        if self.adviser is None:
            unseen = RigLimits(unlogged_limits(self._judge.settings)).measures
            return replace(
                status,
                success=status.success and not unseen,
                unchecked=status.unchecked + unseen,
                why_no_model=self.why_no_model,
            )
        at_best = [run for run in status.runs if run.done and run.params == status.best]
        gain = status.gain
        if gain is not None:
            is_fresh = any(run.purpose is Purpose.CONFIRM for run in at_best)
            gain = self.adviser.improvement(gain, status.present, is_fresh=is_fresh)
        broken = [label for run in at_best for label in run.broken]
        missed = list(dict.fromkeys([*self.adviser.missed, *broken]))
        model = self.adviser.status(at_best, status.present)
        unseen = self.adviser.unseen if model.is_rough else []
        unproven = [label for label in self.adviser.unproven if label not in missed]
        return replace(
            status,
            success=not (missed or unseen or unproven),
            unproven=unproven,
            unchecked=status.unchecked + unseen,
            missed=missed,
            gain=gain,
            model=model,
        )

    def completed(self, result: Result, status: RigStatus) -> Result:
        """The study's result, with the limits that only a model shows."""
        constraints = result.constraints | (self.adviser.constraints if self.adviser else {})
        completed = replace(result, success=status.success, constraints=constraints)
        if status.finished or result.success != status.success:
            completed.message = status.verdict
        if status.finished:
            completed.status = Status.CONVERGED
        return completed

    def _adviser(self, law: Law, fit: RigFit) -> Adviser | None:
        history = self._history
        complete = [number for number in history.numbers.tolist() if self._has_log(number)]
        if not complete:
            return None
        horizon = self._judge.settings.horizon
        assert horizon is not None
        law = law.sampled(fit.uncertainty.period, least=horizon / MOST_TICKS)
        point = history.points[history.rows(complete[:1])[0]]
        controller = law.controller(self._study.trial(complete[0]).params)
        logged_steps = self._notes[complete[0]].steps
        test = RigTest(
            # A load that no cost or limit reads is that of `tune`, at the plant's input.
            fit=fit if LOAD_STEP in logged_steps else replace(fit, load={}),
            timing=Timing(controller.dt, controller.computing_delay),
            steps=self._unlogged_steps(fit) | logged_steps,
            horizon=horizon,
            speed=fit.ensemble.crossover(fit.uncertainty.period),
            u0=float(np.clip(fit.u0, *controller.bounds()[:, 0])),
        )
        plants = Representatives(test)
        if not plants.typical_loop(controller).frequency.stable:
            return None
        logged = self._judge.goal
        goal, waived = model_goal(self._judge.settings, logged, test, controller)
        method = self._study.method
        assert isinstance(method, ModelBased)

        def adviser_for(goal: Goal) -> Adviser | None:
            twin = RigTwin(history.space, law, goal, logged, plants, self._notes, point)
            guidance = method.guidance_of(twin, history)
            return None if guidance is None else Adviser(guidance, twin, self._judge, waived)

        strict = adviser_for(goal)
        if strict is not None and (names := strict.defaults_in_the_way()):
            for factors in GIVING_WAY:
                relaxed = adviser_for(given_way(goal, names, factors))
                if relaxed is not None and relaxed.can_meet_limits():
                    return relaxed
        return strict

    def _has_log(self, number: int) -> bool:
        return number in self._notes and bool(self._notes[number].steps)

    def _unlogged_steps(self, fit: RigFit) -> dict[Any, float]:
        """Small ones. The load moves the output the way that is known to have room."""
        move = math.copysign(_UNLOGGED_STEP * np.ptp(fit.uncertainty.input_range), fit.travel)
        ensemble = fit.ensemble
        gain = np.median(np.abs(ensemble.response(ensemble.crossover(fit.uncertainty.period))))
        return {LOAD_STEP: -move, SETPOINT_STEP: float(move * gain)}


@dataclass(frozen=True, kw_only=True)
class _ModelBasedOnRig(ForecastingCareful, ModelBased):
    """A store holds the plain method."""

    adviser: Adviser | None

    @property
    def name(self) -> str:
        return ModelBased.__name__

    def guidance(self, history: History) -> Guidance | None:
        return None if self.adviser is None else self.adviser.guidance

    def recommend(self, history: History, rng: np.random.Generator) -> Estimate:
        if self.adviser is None:
            return super().recommend(history, rng)
        return self.adviser.estimate()
