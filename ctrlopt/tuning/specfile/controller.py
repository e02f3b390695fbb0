"""The `[controller]` table of a spec file."""

from __future__ import annotations

import builtins
import inspect
import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from ctrlopt.core.checks import one_of
from ctrlopt.files.settings import validated
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.block import Block
from ctrlopt.tuning.controllers.cascade import Cascade
from ctrlopt.tuning.controllers.chain import Chain, filter_names
from ctrlopt.tuning.controllers.decentralised import Decentralised
from ctrlopt.tuning.controllers.feedforward import Feedforward
from ctrlopt.tuning.controllers.lead_lag import LeadLag
from ctrlopt.tuning.controllers.notch_low_pass import LowPass, Notch
from ctrlopt.tuning.controllers.pid import PI, PID, P
from ctrlopt.tuning.controllers.scheduled import Scheduled, level_names
from ctrlopt.tuning.controllers.smith import SmithPredictor
from ctrlopt.tuning.export.units import Units
from ctrlopt.tuning.export.units_table import UnitsTable

from .values import SpecTable, ValueOrRange, lag_polynomial, listed

# The blocks that `type` can name. Each of their arguments needs a key in `ControllerTable`.
CONTROLLER_TYPES: dict[str, type[Block]] = {"P": P, "PI": PI, "PID": PID, "LeadLag": LeadLag}
# Those that may follow it in a series, as in "PID * Notch", each with a table of its own.
FILTER_TYPES: dict[str, type[Block]] = {"Notch": Notch, "LowPass": LowPass, "LeadLag": LeadLag}
_KEYS_BESIDE_THE_HEAD = {"type", "form", "filters", "units", "ff", "smith", "schedule"}
_KEYS_OF_A_CASCADE = {"inner", "outer", "anti_windup"}


class FilterTable(SpecTable):
    """One filter of a series, such as `[controller.notch]`."""

    omega: ValueOrRange = None
    hz: ValueOrRange = None
    depth: ValueOrRange = None
    width: ValueOrRange = None
    damping: ValueOrRange = None
    order: float | None = None
    k: ValueOrRange = None
    lead: ValueOrRange = None
    lag: ValueOrRange = None

    def build(self, kind: type[Block]) -> Block:
        arguments = self.model_dump(exclude_none=True)
        if unknown := arguments.keys() - inspect.signature(kind).parameters.keys():
            raise ValueError(f"A {kind.__name__} has no {min(unknown)}.")
        return kind(**arguments)


class FeedforwardTable(SpecTable):
    """`[controller.ff]`: the arguments of `Feedforward`."""

    source: str | None = None
    k: ValueOrRange = None
    lead: ValueOrRange = None
    lag: ValueOrRange = None
    delay: float | None = None
    derivatives: float | None = None
    column: float | None = None

    def around(self, inner: Any) -> Controller:
        return Feedforward(inner, **self.model_dump(exclude_none=True))


class SmithTable(SpecTable):
    """`[controller.smith]`: the predictor's model, as far as it is not the plant."""

    num: list[float] | None = None
    den: list[float] | None = None
    gain: float | None = None
    time_constants: Annotated[list[float], BeforeValidator(listed)] | None = None
    delay: float | None = None
    dt: float | None = None

    def around(self, inner: Any) -> Controller:
        keys = self.model_dump(exclude_none=True).keys() - {"delay", "dt"}
        model: Any = None
        if keys == {"num", "den"}:
            model = (self.num, self.den)
            if self.dt:
                import control

                model = control.tf(*model, self.dt)
        elif keys == {"gain", "time_constants"}:
            model = [self.gain], lag_polynomial(self.time_constants or [])
        elif keys:
            raise ValueError("A predictor's model needs num and den, or gain and time_constants.")
        if keys and self.delay is None:
            raise ValueError("A predictor's own model needs its delay.")
        return SmithPredictor(inner, model, delay=self.delay)


class ScheduleTable(SpecTable):
    """`[controller.schedule]`: the arguments of `Scheduled`."""

    at: list[float]
    on: str = "measurement"
    transitions: list[list[float]] | None = None


# What `type` may add after a +, by the key of its table.
_STRUCTURES = {"feedforward": "ff", "ff": "ff", "smith": "smith", "smithpredictor": "smith"}


class ControllerTable(SpecTable):
    """`[controller]`: the arguments of one block, or the tables of several."""

    type: str | None = None
    form: str | None = None
    kp: ValueOrRange = None
    ki: ValueOrRange = None
    kd: ValueOrRange = None
    tf: ValueOrRange = None
    kc: ValueOrRange = None
    ti: ValueOrRange = None
    td: ValueOrRange = None
    n: ValueOrRange = None
    repeats: ValueOrRange = None
    units: UnitsTable | None = None
    pb: float | None = None
    span: float | None = None
    b: ValueOrRange = None
    c: ValueOrRange = None
    tt: ValueOrRange = None
    k: ValueOrRange = None
    lead: ValueOrRange = None
    lag: ValueOrRange = None
    limits: list[float | None] | None = None
    rate_limit: float | list[float | None] | None = None
    anti_windup: bool | str | None = None
    velocity: bool | None = None
    dt: float | None = None
    computing_delay: float | None = None
    method: str | None = None
    inner: ControllerTable | None = None
    outer: ControllerTable | None = None
    loops: list[ControllerTable] | None = None
    inputs: list[int] | None = None
    filters: dict[str, FilterTable] | None = None
    ff: FeedforwardTable | None = None
    smith: SmithTable | None = None
    schedule: ScheduleTable | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_structures(cls, given: Any) -> Any:
        """A type such as "PI + Smith" stands for an empty table, and flags give keys as in ff.k."""
        if not isinstance(given, Mapping):
            return given
        rest: dict[str, Any] = {}
        tables: dict[str, dict[str, Any]] = {}
        for key, value in given.items():
            name, dot, own_key = str(key).lower().partition(".")
            if name == "type" and isinstance(value, str):
                value, *added = value.split("+")
                for each in added:
                    word = each.strip().removesuffix("()").replace(" ", "")
                    tables.setdefault(one_of("In type, what follows a +", word, _STRUCTURES), {})
                value = value.strip()
            if name in _STRUCTURES and (dot or isinstance(value, Mapping)):
                table = tables.setdefault(_STRUCTURES[name], {})
                table.update({own_key: value} if dot else value)
            else:
                rest[key] = value
        return rest | tables

    @model_validator(mode="before")
    @classmethod
    def _gather_filters(cls, given: Any) -> Any:
        """A filter's keys stand in a table of its name or, as flags give them, as in notch.hz."""
        if not isinstance(given, Mapping):
            return given
        rest = {}
        filters = {name: dict(table) for name, table in (given.get("filters") or {}).items()}
        for key, value in given.items():
            name, dot, own_key = str(key).lower().partition(".")
            is_filter = name.rstrip("0123456789") in map(str.lower, FILTER_TYPES)
            if is_filter and (dot or isinstance(value, Mapping)):
                filters.setdefault(name, {}).update({own_key: value} if dot else value)
            else:
                rest[key] = value
        return rest | {"filters": filters} if filters else rest

    def build(self, form: str | None = None) -> Controller:
        """The controller. Each PID that names no form of its own is in this one."""
        tables = self._by_loop()
        if "" not in tables and any(table.ff or table.smith for table in tables.values()):
            raise ValueError("A feedforward or a Smith predictor is for a single loop.")
        blocks = {name: table._block(form) for name, table in tables.items()}
        if self.schedule is not None:
            pids: list[Any] = list(blocks.values())
            try:
                return Scheduled(pids, **self.schedule.model_dump())
            except TypeError as error:
                raise ValueError(str(error)) from None
        if "inner" in blocks:
            across = self.model_dump(include={"anti_windup"}, exclude_none=True)
            return Cascade(blocks["inner"], blocks["outer"], **across)
        if "" in blocks:
            return self._augmented(blocks[""])
        return Decentralised(list(blocks.values()), inputs=self.inputs)

    def _augmented(self, block: Block) -> Controller:
        if self.ff and self.smith:
            raise ValueError("A controller has a feedforward or a Smith predictor, but not both.")
        structure = self.ff or self.smith
        try:
            return structure.around(block) if structure else block
        except TypeError as error:
            raise ValueError(str(error)) from None

    def loop_units(self) -> dict[str, Units]:
        """Those of each loop that has some, by its name."""
        tables = self._by_loop().items()
        return {name: table.units.build() for name, table in tables if table.units}

    def _by_loop(self) -> dict[str, ControllerTable]:
        """The table of each loop. Units that stand above them hold for all."""
        keys = self.model_fields_set - {"type", "units"}
        if self.schedule is not None:
            names = level_names(self.schedule.at)
            if self.loops is None:
                return dict.fromkeys(names, self)
            if len(self.loops) != len(names) or keys != {"loops", "schedule"}:
                raise ValueError("Give a schedule one controller, or only a loop for each level.")
            tables = dict(zip(names, self.loops, strict=True))
        elif self.inner is not None and self.outer is not None and keys <= _KEYS_OF_A_CASCADE:
            tables = {"inner": self.inner, "outer": self.outer}
        elif self.loops is not None and keys <= {"loops", "inputs"}:
            tables = {f"loop{i}": table for i, table in enumerate(self.loops)}
        else:
            return {"": self}
        if self.units is None:
            return tables
        if self.units.build().has_spans:
            raise ValueError("Each loop has its own spans, so give them in that loop's units.")
        return {name: table._with_units(self.units) for name, table in tables.items()}

    def _with_units(self, shared: UnitsTable) -> ControllerTable:
        own = self.units.model_dump(exclude_unset=True) if self.units else {}
        return self.model_copy(update={"units": shared.model_copy(update=own)})

    def _block(self, asked_form: str | None) -> Block:
        """The block that `type` names first, in series with the filters that it names after it."""
        kind, *filter_kinds = self._kinds()
        kinds = dict(zip(filter_names(filter_kinds), filter_kinds, strict=True))
        tables = self.filters or {}
        if unknown := tables.keys() - kinds.keys():
            raise ValueError(
                f"The controller's type has no {min(unknown)}. Name each filter there, as in "
                '"PID * Notch * LowPass".'
            )
        filters = [tables.get(name, FilterTable()).build(each) for name, each in kinds.items()]
        head = self._head(kind, asked_form)
        return Chain([head, *filters]) if filters else head

    def _head(self, kind: builtins.type[Block], asked_form: str | None) -> Block:
        arguments = self.model_dump(exclude_none=True, exclude=_KEYS_BESIDE_THE_HEAD)
        arguments = (self.units or UnitsTable()).build().to_model(arguments, self.dt or 0.0)
        form = self._form(asked_form if issubclass(kind, PID) else None)
        try:
            if self.pb is not None:
                return PID.from_form(form or "band", **arguments)
            if self.type is None and arguments.keys() & {"kp", "kc"}:
                # With no type, gains describe a whole controller, so the terms left out are off.
                for gain, time in (("ki", "ti"), ("kd", "td")):
                    if time not in arguments:
                        arguments.setdefault(gain, 0.0)
            if form is not None:
                arguments["form"] = form
            return kind(**arguments)
        except TypeError as error:
            _, _, reason = str(error).partition("() ")  # After Python's name for the function.
            raise ValueError(f"The {kind.__name__} controller {reason or error}.") from None

    def _form(self, asked: str | None) -> str | None:
        """The form of its values. Only the series form reads the same names in another way."""
        if self.pb is not None or asked is None:
            return self.form and self.form.lower()
        own = (self.form or asked).lower()
        if asked == "series" and own != asked:
            raise ValueError(f'The controller has form = "{own}". For series gains, remove that.')
        return own if own == "series" else asked

    def _kinds(self) -> list[builtins.type[Block]]:
        head, *filters = (self.type or "PID").split("*")
        return [
            _kind_named(head, CONTROLLER_TYPES, "type"),
            *(_kind_named(name, FILTER_TYPES, "In type, what follows a *") for name in filters),
        ]


def _kind_named(given: str, kinds: Mapping[str, type[Block]], what: str) -> type[Block]:
    for name, kind in kinds.items():
        if name.lower() == given.strip().removesuffix("()").lower().replace("-", ""):
            return kind
    *others, last = kinds
    raise ValueError(f"{what} must be {', '.join(others)} or {last}; got {given.strip()!r}.")


def controller_from(given: str | Mapping[str, Any]) -> Controller:
    """The controller in a dict or JSON text: a design's, a controller's own, or just gains."""
    try:
        data = json.loads(given) if isinstance(given, str) else dict(given)
    except json.JSONDecodeError:
        raise ValueError(f"Expected a controller, such as PI(), or JSON; got {given!r}.") from None
    if isinstance(data, dict):
        data = data.get("controller", data)
    return validated(ControllerTable, data, "The controller").build()
