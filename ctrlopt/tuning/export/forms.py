"""The forms in which PID gains are written, and the conversions between them."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ctrlopt.core.checks import real_number

from .series import Series, has_real_zeros

FORMS = {
    "parallel": ("kp", "ki", "kd", "tf"),
    "standard": ("kc", "ti", "td", "tf"),
    "series": ("kc", "ti", "td", "tf"),
    "band": ("pb", "ti", "td", "tf"),
}
_NEEDS_ONE_SIGN = "The {} form needs gains of one sign, and kp other than 0."


def check_form(form: str, span: float = 1.0) -> tuple[str, ...]:
    """The names of a form's gains."""
    if form not in FORMS:
        raise ValueError(f"The form must be one of {', '.join(FORMS)}; got {form!r}.")
    real_number("span", span, above=0)
    return FORMS[form]


@dataclass(frozen=True)
class Gains:
    """One PID, which each of these forms can describe exactly:

    parallel: kp + ki/s + kd s/(tf s + 1)
    standard: kc (1 + 1/(ti s) + td s/(tf s + 1))
    series:   kc (1 + 1/(ti s)) (td s + 1)/(tf s + 1)
    band:     the standard form with pb = 100/(kc span) per cent, where span is the
              measurement's range over the output's

    Without integral action ti is infinite.
    """

    kp: float
    ki: float = 0.0
    kd: float = 0.0
    tf: float = 0.0

    @classmethod
    def from_form(cls, form: str, *, span: float = 1.0, **values: float) -> Gains:
        """The gains with these values. Terms that are left out are off."""
        names = check_form(form, span)
        if set(values) - set(names) or names[0] not in values:
            raise ValueError(
                f"The {form} form has {', '.join(names)}, and needs {names[0]}; "
                f"got {', '.join(values) or 'nothing'}."
            )
        given = {
            name: real_number(name, value, finite=name != "ti") for name, value in values.items()
        }
        ti = given.get("ti", math.inf)
        td = given.get("td", 0.0)
        tf = given.get("tf", 0.0)
        if ti <= 0 or td < 0 or tf < 0:
            raise ValueError(
                f"ti must be above 0, and td and tf at least 0; got {values}. "
                "Leave ti out to switch integral action off."
            )
        if form == "parallel":
            return cls(**given)
        if given.get("pb") == 0:
            raise ValueError("A proportional band of 0 is on-off control, not a PID.")
        kc = 100 / (given["pb"] * span) if form == "band" else given["kc"]
        if form == "series":
            return cls(*Series(kc, ti, td, tf).to_parallel())
        return cls(kc, kc / ti, kc * td, tf)

    def to_form(self, form: str, *, span: float = 1.0) -> dict[str, float]:
        """The values of a form. Raises a ValueError if the form cannot describe these gains."""
        names = check_form(form, span)
        tf = self.tf if self.kd else 0.0
        if form == "parallel":
            return dict(zip(names, (self.kp, self.ki, self.kd, tf), strict=True))

        if form == "series":
            return self.to_series()._asdict()
        if self.kp == 0 or self.kp * self.ki < 0 or self.kp * self.kd < 0:
            raise ValueError(_NEEDS_ONE_SIGN.format(form))
        first = 100 / (self.kp * span) if form == "band" else self.kp
        ti = self.kp / self.ki if self.ki else math.inf
        return dict(zip(names, (first, ti, self.kd / self.kp, tf), strict=True))

    def to_series(self, skew: float = 0.0) -> Series:
        """The series form, if it exists. Its module explains `skew`."""
        parallel = self.kp, self.ki, self.kd, self.tf if self.kd else 0.0
        if self.kp == 0:
            raise ValueError(_NEEDS_ONE_SIGN.format("series"))
        if not has_real_zeros(*parallel, skew):
            raise ValueError(
                "The series form does not exist: the controller's zeros are complex, as they are "
                f"whenever Ti < 4 Td (Ti = {self.kp / self.ki:.4g}, Td = {self.kd / self.kp:.4g}, "
                f'Tf = {self.tf:.4g}). Tune within that form, with PID(form="series").'
            )
        series = Series.nearest(*parallel, skew)
        if series.ti <= 0 or series.td < 0:
            raise ValueError(_NEEDS_ONE_SIGN.format("series"))
        return series

    def of_one_sign(self) -> Gains:
        """Each gain with the sign of the integral's, which stability dictates."""
        sign = self.ki or self.kp
        return Gains(math.copysign(self.kp, sign), self.ki, math.copysign(self.kd, sign), self.tf)

    def in_use(self, form: str, *, span: float = 1.0) -> dict[str, float]:
        """The values of a form, without the terms that are off."""
        return terms_in_use(self.to_form(form, span=span))


def terms_in_use(values: dict[str, float]) -> dict[str, float]:
    """The four values of a form, without the terms that are off."""
    _, integral, derivative, filter_time = values
    used = dict(values)
    if values[integral] in (0, math.inf):
        del used[integral]
    if not values[derivative] and not values[filter_time]:
        del used[derivative], used[filter_time]
    return used
