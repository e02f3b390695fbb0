"""A routine as a function block in the structured text of IEC 61131-3."""

from __future__ import annotations

from collections.abc import Mapping

from .listing import Listing, Port, aligned, broken, comment, indented
from .routine import Statement, with_names

# The standard has no test for NaN, but no comparison with one holds.
_FINITE_BELOW = 1e38
_USE = (
    "Call it once in each cycle of a task with that period. While manual is set, the output "
    "follows manual_output within its limits, and the change to automatic is bumpless. Without "
    "manual in its first cycle, it starts from rest at the measurement, with an output of 0."
)


def st_code(listing: Listing) -> str:
    block = _FunctionBlock(listing)
    heading = [*listing.heading(), "", *comment([_USE])]
    lines = [
        "(*",
        *indented(heading),
        "*)",
        f"FUNCTION_BLOCK FB_{listing.identifier}",
        *block.declarations(),
        "",
        *block.body(),
        "END_FUNCTION_BLOCK",
    ]
    return "\n".join(lines) + "\n"


class _FunctionBlock:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.routine = listing.routine
        self.real = "REAL" if listing.is_single else "LREAL"
        self.names = {"0": "0.0", "min": "MIN", "max": "MAX"}
        for port in [*listing.inputs, listing.result]:
            self.names |= port.elements()
        self.names |= {line: f"{line}[{line}_index]" for line in self.routine.lines}
        self.first_setpoints = {name: f"first_{name}" for name in self.routine.setpoints}

    def declarations(self) -> list[str]:
        listing = self.listing
        routine = self.routine
        inputs = {self._declared(port): "" for port in listing.inputs}
        inputs["manual : BOOL;"] = "the operator sets the output"
        inputs[f"manual_{self._declared(listing.result)}"] = "to this"
        outputs = {
            self._declared(listing.result): "",
            "fault : BOOL;": "an input is not finite, so automatic holds the output",
        }
        constants = {self._constant("SAMPLE_TIME", listing.dt): "for information"}
        for name, each in routine.constants.items():
            constants[self._constant(name, each.value)] = each.meaning
        constants[self._constant("FINITE_BELOW", _FINITE_BELOW)] = ""
        states = {
            f"{name} : {self._type(routine.lines.get(name))};": meaning
            for name, meaning in routine.states.items()
            if name not in routine.results
        }
        states |= {f"{line}_index : DINT;": "where its oldest value is" for line in routine.lines}
        states["ready : BOOL;"] = "whether the states above have been set"
        temporaries = [
            *self.first_setpoints.values(),
            *routine.temporaries(routine.start + routine.step),
        ]
        return [
            *_section("VAR_INPUT", inputs),
            *_section("VAR_OUTPUT", outputs),
            *_section("VAR CONSTANT", constants),
            *_section("VAR", states),
            *_section("VAR_TEMP", {f"{name} : {self.real};": "" for name in temporaries}),
        ]

    def body(self) -> list[str]:
        finite = " AND ".join(_is_finite(self.names[name]) for name in self.routine.inputs)
        lines = broken(f"fault := NOT ({finite});")
        for result, given in self.listing.result.elements("manual_").items():
            lines += _if(f"manual AND {_is_finite(given)}", [f"{self.names[result]} := {given};"])
        return [
            *lines,
            "",
            "(* Set the states so that automatic goes on from the present output. *)",
            *_if("manual OR NOT ready", self._start()),
            "",
            *_if("NOT (manual OR fault)", self._statements(self.routine.step) + self._turns()),
        ]

    def _start(self) -> list[str]:
        lines = []
        for name, measured in self.routine.tracked.items():
            choice = f"SEL(manual, {self.names[measured]}, {self.names[name]})"
            lines.append(f"{self.first_setpoints[name]} := {choice};")
        start = [
            each.renamed(lambda name: self.first_setpoints.get(name, name))
            for each in self.routine.start
        ]
        return [*lines, *self._statements(start, fills=True), "ready := NOT fault;"]

    def _turns(self) -> list[str]:
        """Each delay line moves on by a sample."""
        return [
            f"{line}_index := SEL({line}_index < {length - 1}, 0, {line}_index + 1);"
            for line, length in self.routine.lines.items()
        ]

    def _type(self, length: int | None) -> str:
        return self.real if length is None else f"ARRAY[0..{length - 1}] OF {self.real}"

    def _declared(self, port: Port) -> str:
        return f"{port.name} : {self._type(len(port.variables) if port.is_array else None)};"

    def _constant(self, name: str, value: float) -> str:
        return f"{name} : {self.real} := {self.listing.number(value)};"

    def _statements(self, statements: list[Statement], *, fills: bool = False) -> list[str]:
        lines = []
        for each in statements:
            if each.note:
                lines.append(f"(* {each.note} *)")
            assignment = broken(with_names(f"{each.target} := {each.expression};", self.names))
            condition = with_names(each.condition, self.names)
            if fills and each.target in self.routine.lines:
                index = f"{each.target}_index"
                loop = f"FOR {index} := 0 TO {self.routine.lines[each.target] - 1} DO"
                assignment = [loop, *indented(assignment), "END_FOR;", f"{index} := 0;"]
            lines += _if(condition, assignment) if condition else assignment
        return lines


def _is_finite(name: str) -> str:
    return f"(ABS({name}) < FINITE_BELOW)"


def _if(condition: str, lines: list[str]) -> list[str]:
    return [f"IF {condition} THEN", *indented(lines), "END_IF;"]


def _section(keyword: str, rows: Mapping[str, str]) -> list[str]:
    return [keyword, *indented(aligned(rows, "(*", "*)")), "END_VAR"]
