"""Costs and specs from text and back, in the syntax of Python. Nothing is evaluated as code."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from ctrlopt.core.checks import suggestion
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS, Scenario

from . import bandwidth, bounds, dead_time, frequency, integrals, margins, noise, transient
from .base import Metric, Spec
from .reading import Reading
from .time import TimeMetric

MAX_LENGTH = 1000
# The metrics that can be written as text.
METRICS: dict[str, type[Metric]] = {
    metric.__name__: metric
    for metric in (
        integrals.IAE,
        integrals.ISE,
        integrals.ITAE,
        integrals.IE,
        integrals.ModelMatch,
        transient.Overshoot,
        transient.RiseTime,
        transient.SettlingTime,
        transient.PeakError,
        transient.FinalError,
        transient.PeakControl,
        transient.TotalVariation,
        noise.ControlNoise,
        frequency.Ms,
        frequency.Mt,
        frequency.NoiseGain,
        frequency.GainMargin,
        frequency.PhaseMargin,
        frequency.Crossover,
        bandwidth.Bandwidth,
        bounds.PeakGain,
        margins.DelayMargin,
        margins.DiskMargin,
        margins.LeastDamping,
        dead_time.RobustMs,
        dead_time.LeastDeadTime,
        dead_time.MostDeadTime,
    )
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_RELATION = re.compile("([<>]=?)")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def parse_cost(text: str, scenarios: Iterable[Scenario] = ()) -> Metric:
    """The metric that text such as "0.5 * IAE(setpoint) + IAE(load)" stands for.

    Args:
        scenarios: Further ones that the text may name.
    """
    with _errors_naming(text, "a cost, such as IAE(setpoint) + 2 * IAE(load)"):
        return _metric(text, scenarios)


def parse_spec(text: str, scenarios: Iterable[Scenario] = (), *, typed: bool = False) -> Spec:
    """The spec that text such as "Ms <= 1.6" or "SettlingTime(band=5) < 250" stands for.

    Args:
        typed: The limit is on a `Reading`, which may have any name, as in "peak force <= 95".
    """
    example = "peak <= 95" if typed else "Overshoot <= 5"
    with _errors_naming(text, f"a spec, such as {example} (with a decimal point and no unit)"):
        source = text.replace("≤", "<=").replace("≥", ">=")
        if not typed:  # This drops a comment, and brackets around the whole.
            source = ast.unparse(_tree(source))
        pieces = _RELATION.split(source)
        if len(pieces) != 3:
            raise SyntaxError
        subject, relation, limit = (piece.strip() for piece in pieces)
        if _is_number(subject) and not _is_number(limit):  # As in "1.6 >= Ms".
            subject, limit = limit, subject
            relation = _MIRRORED[relation]
        if not subject:
            raise SyntaxError
        metric = Reading(subject) if typed else _metric(subject, scenarios)
        return Spec(metric, relation, _number(limit))


def metric_named(name: str) -> type[Metric] | None:
    """The built-in metric with this name, in any letter case."""
    spellings = {known.lower(): metric for known, metric in METRICS.items()}
    return spellings.get(name.lower().replace("_", ""))


def is_data(metric: Metric) -> bool:
    """Whether a metric's text says all about it, so that equal texts mean equal metrics."""
    return all(type(leaf) is Reading or _parses_back(leaf) for leaf in metric.leaves())


def _parses_back(metric: Metric) -> bool:
    """Tried and not assumed, since two specs whose texts omit an argument would count as one."""
    if type(metric) not in METRICS.values():
        return False
    try:
        return vars(parse_cost(metric.text)) == vars(metric)
    except ValueError:  # The text of a ModelMatch leaves out its model.
        return False


def as_text(item: Metric | Spec | str) -> str:
    """Text for a file, which parses back to the same cost or spec.

    Raises:
        ValueError: If there is no such text. A user's function named `overshoot` would otherwise
            come back as the built-in metric.
    """
    if isinstance(item, str):
        return item
    if not isinstance(item, Metric | Spec):
        raise ValueError(f"Expected a metric, a spec or their text; got {item!r}.")
    metric = item.metric if isinstance(item, Spec) else item
    if not all(Scenario.of(leaf.scenario or "load").is_step for leaf in metric.leaves()):
        raise ValueError(f"{item} cannot be stored as text, since it reads a Scenario's arrays.")
    if not is_data(metric):
        raise ValueError(
            f"{item} cannot be stored, because a file holds no code. Use the built-in metrics, "
            "or compute the value yourself and tell it as a number. Write a ModelMatch as text, "
            'as in "ModelMatch(([1], [60, 1]))".'
        )
    return item.text


@contextmanager
def _errors_naming(text: str, wanted: str) -> Iterator[None]:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"A cost or spec may have {MAX_LENGTH} characters; got {len(text)}.")
    try:
        yield
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{text!r} is not {wanted}.") from None
    except OverflowError:
        raise ValueError(f"In {text!r}: a number is out of range.") from None
    except (TypeError, ValueError, ArithmeticError) as error:
        raise ValueError(f"In {text!r}: {error}") from None


def _metric(text: str, scenarios: Iterable[Scenario]) -> Metric:
    by_name = {scenario.name.lower(): scenario for scenario in scenarios}
    if not isinstance(metric := _build(_tree(text), by_name), Metric):
        raise SyntaxError
    return metric


def _number(text: str) -> float:
    if _is_number(text):  # It may be arithmetic, as in 1 / 0.6.
        return _expression(text)
    try:
        return float(text)  # Python's own syntax lacks some spellings, such as 05.
    except ValueError:
        raise SyntaxError from None


def _is_number(text: str) -> bool:
    try:
        return isinstance(_expression(text), float)
    except (SyntaxError, TypeError, ValueError):
        return False


def _expression(text: str) -> Any:
    return _build(_tree(text), {})


def _tree(text: str) -> ast.expr:
    return ast.parse(" ".join(text.split()), mode="eval").body


def _build(node: ast.expr, scenarios: Mapping[str, Scenario]) -> Any:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Name(name):
            return _metric_class(name)()
        case ast.Call(ast.Name(name), arguments, keywords):
            kind = _metric_class(name)
            read = partial(_argument, scenarios=scenarios if issubclass(kind, TimeMetric) else {})
            named = {str(keyword.arg): read(keyword.value) for keyword in keywords}
            return kind(*map(read, arguments), **named)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_build(operand, scenarios))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_build(left, scenarios), _build(right, scenarios))
    raise SyntaxError


def _argument(node: ast.expr, scenarios: Mapping[str, Scenario]) -> Any:
    # Bare words spare users quotes inside the quotes of a TOML string.
    value = node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
    if not isinstance(value, str):
        return value
    word = value.lower()
    steps = [scenario.name for scenario in STANDARD_SCENARIOS]
    if scenarios and word not in (*scenarios, *steps):
        hint = suggestion(word, [*steps, *scenarios])
        raise ValueError(f"there is no scenario named {value}. {hint}")
    return scenarios.get(word, word)


def _metric_class(name: str) -> type[Metric]:
    metric = metric_named(name)
    if metric is None:
        raise ValueError(f"there is no metric named {name}. {suggestion(name, METRICS)}")
    return metric
