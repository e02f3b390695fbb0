"""A routine as one C99 file, which allocates nothing and needs no library."""

from __future__ import annotations

from .listing import LINE_WIDTH, Listing, Port, aligned, broken, comment, indented
from .routine import Statement, names_in, with_names


def c_code(listing: Listing) -> str:
    file = _CFile(listing)
    parts = [file.heading(), file.declarations(), file.definitions()]
    return "\n\n".join("\n".join(lines) for lines in parts) + "\n"


class _CFile:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.routine = routine = listing.routine
        self.name = listing.identifier
        self.macro = self.name.upper()
        self.real = "float" if listing.is_single else "double"
        self.names = {
            "0": self._number(0.0),
            "min": f"{self.name}_min",
            "max": f"{self.name}_max",
            **{constant: f"{self.macro}_{constant}" for constant in routine.constants},
            **{state: f"s->{state}" for state in routine.states},
            **{line: f"s->{line}[s->{line}_index]" for line in routine.lines},
        }
        for port in listing.inputs:
            self.names |= port.elements()

    def heading(self) -> list[str]:
        use = (
            f"Keep one {self.name}_state for each loop. It needs nothing else, so loops may run in "
            f"different threads. For a header, define {self.macro}_DECLARATIONS_ONLY and include "
            "this file."
        )
        return _block_comment([*self.listing.heading(), "", *comment([use])])

    def declarations(self) -> list[str]:
        lines = self.routine.lines
        members = {
            f"{self.real} {name}{f'[{lines[name]}]' if name in lines else ''};": note
            for name, note in self.routine.states.items()
        }
        members |= {f"long {line}_index;": "where its oldest value is" for line in lines}
        members["int ready;"] = "whether the states above have been set"
        track = (
            "Call this before the first step, and in each sample while the loop is in manual, with "
            "the output that is applied. The next step then goes on from it without a bump."
        )
        step = (
            "Call this once in each sample while the loop is in automatic. If an input is not "
            "finite, it holds the output and skips the sample. A state that is all zero starts "
            "from rest at the first measurement, with an output of 0."
        )
        return [
            f"#ifndef {self.macro}_DECLARED",
            f"#define {self.macro}_DECLARED",
            "",
            *["#ifdef __cplusplus", 'extern "C" {', "#endif"],
            "",
            f"#define {self.macro}_SAMPLE_TIME {self._number(self.listing.dt)}",
            "",
            "typedef struct {",
            *indented(aligned(members, "/*", "*/")),
            f"}} {self.name}_state;",
            "",
            *_block_comment(comment([track])),
            *self._track_signature(";"),
            "",
            *_block_comment(comment([step])),
            *self._step_signature(";"),
            "",
            *["#ifdef __cplusplus", "}", "#endif"],
            "",
            "#endif",
        ]

    def definitions(self) -> list[str]:
        constants = {
            f"static const {self.real} {self.names[name]} = {self._number(value)};": meaning
            for name, (value, meaning) in self.routine.constants.items()
        }
        return [
            f"#ifndef {self.macro}_DECLARATIONS_ONLY",
            "",
            "#include <math.h>  /* Only for the macro isfinite, which -ffast-math disables. */",
            "",
            *aligned(constants, "/*", "*/"),
            *self._helpers(),
            "",
            *self._track(),
            "",
            *self._step(),
            "",
            "#endif",
        ]

    def _helpers(self) -> list[str]:
        real = self.real
        used = names_in(self.routine.start + self.routine.step)
        lines = [
            f"static {real} {self.names[name]}({real} a, {real} b) {{ return a {sign} b ? a : b; }}"
            for name, sign in (("min", "<"), ("max", ">"))
            if name in used
        ]
        return ["", *lines] if lines else []

    def _track(self) -> list[str]:
        taken = [
            f"if (isfinite({given})) s->{result} = {given};"
            for result, given in self.listing.result.elements().items()
        ]
        body = [
            *taken,
            *self._statements(self.routine.start, fills=True),
            *broken(f"s->ready = {self._finite()};"),
        ]
        return [*self._track_signature(), "{", *indented(body), "}"]

    def _step(self) -> list[str]:
        result = self.listing.result
        if result.is_array:
            given = [f"{each} = s->{name};" for name, each in result.elements().items()]
            before, last, leave, after = [*given, ""], result.name, "return;", given
        else:
            last = f"s->{result.name}"
            before, leave, after = [], f"return {last};", [f"return {last};"]
        body = [
            *before,
            *broken(f"if (!({self._finite()})) {leave}"),
            "if (!s->ready) {",
            *indented(self._start_from_rest(last)),
            "}",
            "",
            *self._statements(self.routine.step),
            *(
                f"s->{line}_index = (s->{line}_index + 1) % {length};"
                for line, length in self.routine.lines.items()
            ),
            *after,
        ]
        return [*self._step_signature(), "{", *indented(body), "}"]

    def _start_from_rest(self, output: str) -> list[str]:
        setpoint, *measurements = self.listing.inputs
        at_rest = ", ".join(self.names[name] for name in self.routine.tracked.values())
        lines = []
        if setpoint.is_array:
            lines = broken(f"const {self.real} at_rest[] = {{{at_rest}}};")
            at_rest = "at_rest"
        arguments = ", ".join([at_rest, *(port.name for port in measurements), output])
        return lines + broken(f"{self.name}_track(s, {arguments});")

    def _finite(self) -> str:
        return " && ".join(f"isfinite({self.names[name]})" for name in self.routine.inputs)

    def _track_signature(self, end: str = "") -> list[str]:
        ports = [*self.listing.inputs, self.listing.result]
        return self._signature(f"void {self.name}_track", list(map(self._argument, ports)), end)

    def _step_signature(self, end: str = "") -> list[str]:
        arguments = list(map(self._argument, self.listing.inputs))
        result = self.listing.result
        if not result.is_array:
            return self._signature(f"{self.real} {self.name}_step", arguments, end)
        arguments.append(self._argument(result).removeprefix("const "))
        return self._signature(f"void {self.name}_step", arguments, end)

    def _signature(self, function: str, arguments: list[str], end: str) -> list[str]:
        arguments = [f"{self.name}_state *s", *arguments]
        line = f"{function}({', '.join(arguments)}){end}"
        if len(line) <= LINE_WIDTH:
            return [line]
        *others, last = arguments
        return [f"{function}(", *indented([*(f"{each}," for each in others), f"{last}){end}"])]

    def _argument(self, port: Port) -> str:
        if port.is_array:
            return f"const {self.real} {port.name}[{len(port.variables)}]"
        return f"{self.real} {port.name}"

    def _statements(self, statements: list[Statement], *, fills: bool = False) -> list[str]:
        undeclared = set(self.routine.temporaries(statements))
        lines = []
        for each in statements:
            line = with_names(f"{each.target} = {each.expression};", self.names)
            if each.target in undeclared:
                undeclared.remove(each.target)
                line = f"{self.real} {line}"
            if each.note:
                lines.append(f"/* {each.note} */")
            if each.condition:
                condition = with_names(each.condition, self.names)
                lines += [f"if ({condition}) {{", *indented([line]), "}"]
            elif fills and each.target in self.routine.lines:
                index = f"s->{each.target}_index"
                loop = f"for ({index} = {self.routine.lines[each.target]}; {index} > 0;) {{"
                lines += [loop, *indented([f"{index}--;", line]), "}"]
            else:
                lines += broken(line)
        return lines

    def _number(self, value: float) -> str:
        return self.listing.number(value).lower() + ("f" if self.listing.is_single else "")


def _block_comment(lines: list[str]) -> list[str]:
    return ["/*", *(f" * {line}".rstrip() for line in lines), " */"]
