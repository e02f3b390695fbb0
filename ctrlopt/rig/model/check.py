"""Check the controller's law against its logged output, and name how the two differ."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from ctrlopt.core.formatting import format_number, format_values, significant
from ctrlopt.identify.log import Log
from ctrlopt.tuning.controllers.pid import PID
from ctrlopt.tuning.law.estimate import MOST_MISFIT, LoggedLaw, estimate_law, law_misfit
from ctrlopt.tuning.law.signals import LoopSignals

from .law import Law, NoModel

# A misfit below this leaves no reason to look for another law.
_CLOSE = 0.01
# Another law must cut the misfit to this share, so that it does not win by chance.
_CLEARLY_BETTER = 0.5
# A log that no PID explains, such as a coarse one, contradicts a table only beyond this misfit.
_CONTRADICTION = 0.2
# A law is not worth a check if its proportional gain is off the log's by more than this factor.
_FAR_OFF = 1.5
_SECONDS_IN_A_MINUTE = 60.0
_DIGITS = 3


class Trace(NamedTuple):
    """A run's settings, and its log with the set-point and the controller's output."""

    params: Mapping[str, Any]
    log: Log


class Amendment(NamedTuple):
    """One way in which a controller may differ from its table: other keys, or other fields."""

    finding: str
    keys: Mapping[str, Any] = {}
    fields: Mapping[str, Any] = {}

    def applied_to(self, law: Law) -> Law:
        return replace(
            law.with_keys(self.keys), findings=[*law.findings, self.finding], **self.fields
        )


def misfit(law: Law, trace: Trace) -> float:
    """As `law_misfit`. It is 0 if the log cannot tell, and infinite if the law makes no sense."""
    try:
        controller = law.controller(trace.params)
    except ValueError:
        return math.inf
    if not isinstance(controller, PID):
        return 0.0
    found = law_misfit(trace.log, controller.params)
    return 0.0 if math.isnan(found) else found


def ran_instead(law: Law, trace: Trace, earlier: Sequence[Mapping[str, Any]]) -> Mapping | None:
    """The earlier settings that explain this log, if its own do not."""
    own = misfit(law, trace)
    if own > _CLOSE:
        for params in reversed(earlier):
            if misfit(law, Trace(params, trace.log)) < min(_CLEARLY_BETTER * own, MOST_MISFIT):
                return params
    return None


def borne_out(stated: Law, so_far: Law | None, checked: list[Trace]) -> Law:
    """The law that the last of these logs shows, and the others do too.

    Args:
        stated: That of the table, which is empty if there is none.
        so_far: The one that the earlier logs showed.

    Raises:
        NoModel: If there is none.
    """
    latest = checked[-1]
    law = so_far or stated
    if _is_whole(stated, latest) and all(misfit(law, trace) <= _CLOSE for trace in checked):
        return law  # An estimate takes far longer than this check.
    estimate = estimate_law(latest.log)
    law = _completed(law, stated, latest, estimate)
    own = max(misfit(law, trace) for trace in checked)
    if own > _CLOSE:
        plain = _completed(stated, stated, latest, estimate)
        rivals = _amended(plain, latest, estimate, has_other_gain=_gains_differ(stated, checked))
        fits = [(max(misfit(rival, trace) for trace in checked), rival) for rival in rivals]
        least = min([math.inf, *(each for each, _ in fits)])
        if least < min(_CLEARLY_BETTER * own, MOST_MISFIT):
            good_enough = max(least / _CLEARLY_BETTER, _CLOSE)
            own, law = next(fit for fit in fits if fit[0] <= good_enough)
    is_vouched_for = estimate is None and bool(stated.table)
    if own >= (_CONTRADICTION if is_vouched_for else MOST_MISFIT):
        raise NoModel(_contradiction(latest, estimate))
    return law


def _amended(
    stated: Law, trace: Trace, estimate: LoggedLaw | None, *, has_other_gain: bool
) -> Iterator[Law]:
    """The law with each set of amendments that comes near the estimate, the smallest sets first."""
    amendments = _amendments(stated, trace, estimate)
    for chosen in sorted(product((False, True), repeat=len(amendments)), key=sum):
        law = stated
        for amendment, is_chosen in zip(amendments, chosen, strict=True):
            law = amendment.applied_to(law) if is_chosen else law
        ratio = 1.0 if estimate is None else _gain_ratio(law, trace, estimate)
        if 1 / _FAR_OFF < ratio < _FAR_OFF:
            yield law
        # One log cannot tell a gain in other units from a wrong value, but two can.
        if has_other_gain and ratio and abs(ratio - 1) > MOST_MISFIT:
            unit = significant(ratio, _DIGITS)
            finding = f"its gain is {unit:g} times that of the settings, as with other units"
            yield Amendment(finding, fields={"gain_unit": unit}).applied_to(law)


def _amendments(stated: Law, trace: Trace, estimate: LoggedLaw | None) -> list[Amendment]:
    table = stated.table
    tuned = {name.lower(): value for name, value in trace.params.items()}
    values = table | tuned
    found = []
    if "units" not in table:
        finding = "its times are in minutes, not seconds"
        found.append(Amendment(finding, fields={"time_unit": _SECONDS_IN_A_MINUTE}))
    for name in tuned.keys() & {"kc", "kp"}:
        finding = f"{name} is a proportional band in per cent, not a gain"
        found.append(Amendment(finding, fields={"is_band": True}))
    has_derivative = bool(values.get("td") or values.get("kd"))
    if values.get("td") and "kc" in values:
        form, other = "series", "standard"
        if table.get("form") == form:
            form, other = other, form
        found.append(Amendment(f"it has the {form} form, not the {other} one", {"form": form}))
    if has_derivative and "c" not in tuned:
        if table.get("c", 1):
            found.append(
                Amendment("its derivative acts on the measurement, not the error", {"c": 0.0})
            )
        else:
            found.append(
                Amendment("its derivative acts on the error, not the measurement", {"c": 1.0})
            )
    if estimate is None:
        return found
    logged = estimate.settings
    b = significant(logged.get("b", 1.0), _DIGITS)
    if b != values.get("b", 1) and "b" not in tuned:
        found.append(Amendment(f"it weights the set-point by b = {b:g}", {"b": b}))
    if has_derivative and logged.get("tf") and not tuned.keys() & {"tf", "n"}:
        found.append(_filter_amendment(logged, is_ratio="td" in values))
    return found


def _filter_amendment(logged: Mapping[str, float], *, is_ratio: bool) -> Amendment:
    """Controllers with a derivative time usually filter at a fixed share of it."""
    keys: dict[str, Any] = {"tf": significant(logged["tf"], _DIGITS), "n": None}
    if is_ratio and logged["kd"] * logged["kp"] > 0:
        keys = {"n": significant(logged["kd"] / logged["kp"] / logged["tf"], _DIGITS), "tf": None}
    name, value = next(iter(keys.items()))
    return Amendment(f"its derivative's filter has {name} = {value:g}", keys)


def _gain_ratio(law: Law, trace: Trace, estimate: LoggedLaw) -> float:
    """The log's proportional gain over the law's; 0 if the law makes no sense."""
    try:
        return estimate.settings["kp"] / law.controller(trace.params).params["kp"]
    except (ValueError, ZeroDivisionError):
        return 0.0


def _gains_differ(law: Law, traces: list[Trace]) -> bool:
    gains = [abs(law.controller(trace.params).params.get("kp", 0.0)) for trace in traces]
    return max(gains) > (1 + 2 * MOST_MISFIT) * min(gains)


def _is_whole(stated: Law, trace: Trace) -> bool:
    """Whether the table leaves nothing for `_completed` to fill in."""
    given = _given_keys(stated, trace)
    may_lack_rate = "rate_limit" not in given and LoopSignals.of(trace.log).ramps.any()
    return "limits" in given and not _lacks_filter(given) and not may_lack_rate


def _given_keys(stated: Law, trace: Trace) -> set[str]:
    return {*stated.table, *(name.lower() for name in trace.params)}


def _lacks_filter(given: set[str]) -> bool:
    return bool(given & {"td", "kd"}) and not given & {"tf", "n"}


def _completed(law: Law, stated: Law, trace: Trace, estimate: LoggedLaw | None) -> Law:
    """With the limits, the filter and the weights that the log shows and nobody has stated."""
    if estimate is None:
        return law
    logged = estimate.settings
    given = _given_keys(stated, trace)
    keys: dict[str, Any] = {}
    if "limits" in logged and "limits" not in given:
        pairs = zip(logged["limits"], law.table.get("limits", [-math.inf, math.inf]), strict=True)
        keys["limits"] = [new if math.isfinite(new) else old for new, old in pairs]
    if "rate_limit" in logged.keys() - given:
        keys["rate_limit"] = logged["rate_limit"]
    if logged.get("tf") and _lacks_filter(given):
        keys |= _filter_amendment(logged, is_ratio="td" in given).keys
    if not stated.table:
        keys |= {name: logged[name] for name in ("b", "c") if name in logged.keys() - given}
    return law.with_keys(keys)


def _contradiction(trace: Trace, estimate: LoggedLaw | None) -> str:
    asked = format_values(trace.params)
    if estimate is None or not estimate.settings["kp"]:
        return f"the logged output is not that of a PID with {asked}"
    kp, ki, kd = (estimate.settings[name] for name in ("kp", "ki", "kd"))
    shown = f"kc = {format_number(kp, _DIGITS)}"
    if ki:
        shown += f", ti = {format_number(kp / ki, _DIGITS)} s"
    if kd:
        shown += f", td = {format_number(kd / kp, _DIGITS)} s"
    return (
        f"the logged output is that of {shown}, and not of {asked}, which may not have been applied"
    )
