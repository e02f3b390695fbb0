"""A single loop's routine with a feedforward, or with a Smith predictor."""

from __future__ import annotations

from ctrlopt.tuning.linear.system import System

from .difference import with_term
from .routine import LOAD, MEASUREMENT, OUTPUT, SETPOINT, Routine, Statement, joined
from .state_space import filter_routine

_FEEDFORWARD = "feedforward"
_PREDICTION = "prediction"


def with_feedforward(head: Routine, compensator: System, source: str, samples: int) -> Routine:
    """The compensator starts at rest, and the head's start allows for what it adds then."""
    parts = []
    signal = source
    if samples:
        signal = "delayed"
        parts.append(_delay_line(signal, source, samples))
    parts.append(filter_routine(compensator).prefixed("ff_", input=signal, output=_FEEDFORWARD))
    whole = joined([*parts, with_term(head, _FEEDFORWARD)], [SETPOINT], [MEASUREMENT], [OUTPUT])
    whole.loads = [LOAD] if source == LOAD else []
    return whole


def with_predictor(head: Routine, model: System, samples: int) -> Routine:
    """The model is driven by what has entered its dead time less what leaves it, so 0 at rest."""
    predictor = filter_routine(model).prefixed("model_", output="to_come")
    predictor.start = [Statement(state, "0") for state in predictor.states]
    predictor.start.append(Statement(_PREDICTION, MEASUREMENT))
    note = "The measurement as it will be one dead time from now"
    predictor.outputs.append(Statement(_PREDICTION, f"{MEASUREMENT} + to_come", note))
    predictor.changes.insert(0, Statement("model_input", f"{OUTPUT} - delayed"))
    on_the_prediction = head.prefixed("", **{MEASUREMENT: _PREDICTION})
    parts = [predictor, on_the_prediction, _delay_line("delayed", OUTPUT, samples)]
    return joined(parts, [SETPOINT], [MEASUREMENT], [OUTPUT]).pruned()


def _delay_line(name: str, source: str, samples: int) -> Routine:
    return Routine(
        states={name: f"the {source} in each sample of the dead time"},
        start=[Statement(name, source)],
        updates=[Statement(name, source)],
        lines={name: samples},
    )
