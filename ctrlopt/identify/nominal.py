"""The one model that stands for the ensemble: its choice, its parameters and its formula."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctrlopt.core.formatting import format_number

from .likelihood import DIPOLE, GAIN, ModelLikelihood
from .mode import Mode, find_mode
from .parameters import Values
from .selection import StructureSearch, score
from .structures import STRUCTURES, Core, Dynamics, Extra, InitialState, ModelStructure

# A simpler model is preferred if it is no further than this behind, in log-probability.
_AS_GOOD = 2.5
# A dipole can also mimic a plain structure, which is far easier to read.
_AS_GOOD_AS_A_DIPOLE = 8.0
# An earlier input within this share of the input's largest move is the logged one.
_NEGLIGIBLE_INPUT = 0.005


def choose_nominal(search: StructureSearch, modes: Sequence[Mode], kind: str | None) -> Mode:
    """The simplest model, of this kind if one is given, that is about as probable as any."""
    plain = [mode for mode in modes if Extra.DIPOLE not in mode.structure.extras]
    if plain and score(plain[0]) > score(modes[0]) - _AS_GOOD_AS_A_DIPOLE:
        modes = plain
    best = modes[0]
    candidates = [mode for mode in modes if _is_of_kind(mode.structure, kind)]
    as_good = [mode for mode in candidates if score(mode) > score(best) - _AS_GOOD]
    if (
        kind is None
        and best.structure.settles
        and best.values["lag"] < math.log(search.scales.span)
    ):
        # An integrator stands in only for a lag that outlasts the log.
        as_good = [mode for mode in as_good if mode.structure.settles]
    if as_good:
        return min(as_good, key=lambda mode: mode.structure.complexity)
    if best.structure.core is Core.UNSTABLE:
        return candidates[0]
    reductions = [_reduced(search, best, plain) for plain in STRUCTURES if _is_of_kind(plain, kind)]
    return min(reductions, key=lambda mode: mode.cost)


def _is_of_kind(structure: ModelStructure, kind: str | None) -> bool:
    """A kind that is asked for by name has the form that the manual gives for it."""
    if kind in ("second_order", "integrating") and (structure.zero or structure.order > 2):
        return False
    return kind is None or (kind == structure.kind and Extra.DIPOLE not in structure.extras)


def _reduced(search: StructureSearch, best: Mode, plain: ModelStructure) -> Mode:
    """The model of this structure whose output is closest to that of the best model.

    Fitted to the log itself, a structure that is too simple would pass its errors off as drift.
    """
    full = best.likelihood
    weights = full.weights_by_record(best.weights)
    errors = [full.errors(best.theta, w, r) for w, r in zip(weights, full.records, strict=True)]
    records = [replace(r, y=r.y - error) for r, error in zip(full.records, errors, strict=True)]
    like = replace(best.structure, extras=best.structure.extras & ~Extra.DIPOLE)
    likelihood = ModelLikelihood(search.alike(plain, like), records, search.scales)
    likelihood.hold_white_noise(max(np.concatenate(errors).std(), search.scales.noise))
    starts = [likelihood.point(start) for start in search.grid(plain.core, best.values)]
    return find_mode(likelihood, np.array(starts))


def operating_point(mode: Mode) -> tuple[float, float]:
    """An input and an output at which the model rests, at the start of the first log."""
    likelihood, structure = mode.likelihood, mode.structure
    record = likelihood.records[0]
    offset, *initial = likelihood.weights_by_record(mode.weights)[0][likelihood.shared_weights :]
    # The first two initial responses are those to steps, which are all that outlast the start.
    lasting = sum(initial[: int(structure.start)])
    u0 = record.u0
    if structure.core is Core.INTEGRATOR or structure.start is InitialState.OTHER_INPUT:
        shift = lasting / mode.weights[GAIN]
        if abs(shift) > _NEGLIGIBLE_INPUT * np.abs(record.control.levels).max():
            u0 -= shift
    else:
        offset += lasting
    # The all-pass filter of an unstable model turns a constant over.
    y0 = record.y0 + (-offset if structure.core is Core.UNSTABLE else offset)
    return float(u0), float(y0)


def named_parameters(structure: ModelStructure, dynamics: Dynamics, row: int) -> dict[str, float]:
    """The delay and the time constants of one model of a batch, by the names that users see."""
    den = np.trim_zeros(dynamics.den[row])[::-1]
    lags = sorted(-1 / np.roots(den), key=lambda lag: (lag.real > 0, -abs(lag.imag), -abs(lag)))
    params = {"delay": max(float(dynamics.delay[row]), 0.0)}
    if structure.core is Core.UNSTABLE:
        params |= zip(("time_constant", "lag"), np.abs(lags).tolist(), strict=False)
    elif len(lags) == 1:
        params["time_constant"] = float(lags[0].real)
    elif lags:
        params["time_constant"] = math.sqrt(abs(lags[0] * lags[1]))
        params["damping"] = float((lags[0] + lags[1]).real / (2 * params["time_constant"]))
    if len(lags) == 3:
        params["lag"] = float(lags[2].real)
    if structure.zero:
        params["lead"] = float(dynamics.num[row, 1])
    return params


def dipole_of(values: Values, weights: np.ndarray, row: int) -> dict[str, float]:
    """The parameters of one model's dipole by the names that users see, if it has one."""
    if "dipole_time" not in values:
        return {}
    far, near = 1 + weights[row, DIPOLE] / weights[row, GAIN]
    return {
        "dipole_time": math.exp(values["dipole_time"][row]),
        "dipole_damping": math.exp(values["dipole_damping"][row]),
        "dipole_near": float(near),
        "dipole_far": float(far),
    }


def formula(kind: str, params: dict[str, float]) -> str:
    """G(s) as text, such as "0.6 exp(-4 s) / (25 s + 1)"."""
    numerator = format_number(params["gain"])
    if "lead" in params:
        numerator += f" {_lag_text(params['lead'])}"
    dipole = []
    if "dipole_time" in params:
        squared = params["dipole_time"] ** 2
        linear = 2 * params["dipole_damping"] * params["dipole_time"]
        dipole = [_pair_text(squared, linear)]
        numerator += (
            f" {_pair_text(params['dipole_far'] * squared, params['dipole_near'] * linear)}"
        )
    if params["delay"]:
        numerator += f" exp(-{format_number(params['delay'])} s)"
    factors = ["s "] if kind == "integrating" else []
    if kind == "unstable":
        factors.append(f"({format_number(params['time_constant'])} s - 1)")
    elif "damping" in params:
        factors += _second_order_factors(params["time_constant"], params["damping"])
    elif "time_constant" in params:
        factors.append(_lag_text(params["time_constant"]))
    if "lag" in params:
        factors.append(_lag_text(params["lag"]))
    factors += dipole
    denominator = factors[0].strip() if len(factors) == 1 else f"({''.join(factors)})"
    return f"{numerator} / {denominator}"


def _second_order_factors(time_constant: float, damping: float) -> list[str]:
    if damping < 1:
        return [_pair_text(time_constant**2, 2 * damping * time_constant)]
    # The poles are real, with time constants T (damping ± √(damping² - 1)).
    ratio = damping + math.sqrt(damping**2 - 1)
    return [_lag_text(time_constant * ratio), _lag_text(time_constant / ratio)]


def _pair_text(quadratic: float, linear: float) -> str:
    return f"({format_number(quadratic)} s² + {format_number(linear)} s + 1)".replace("+ -", "- ")


def _lag_text(time_constant: float) -> str:
    return f"({format_number(time_constant)} s + 1)"
