"""`ctrlopt tune`, `check` and `example`: loops from a spec file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from ctrlopt.core.formatting import format_values

from .console import JsonFlag, check_writable, print_json, print_table

if TYPE_CHECKING:
    from ctrlopt.tuning.results.design import Design

commands = typer.Typer()

# Four digits are easy to type in. A gain that lies on a spec's limit may need more.
_DEFAULT_DIGITS = range(4, 9)
# Converting gains to another form blurs the digits beyond these.
_MOST_DIGITS = 12
# Gains that were given are not rounded, so in another form they are cut to this many digits.
_CONVERTED_DIGITS = 6
_PLOT_DPI = 120

SpecPath = Annotated[Path, typer.Argument(help="A TOML spec file; `ctrlopt example` prints one.")]
PlotPath = Annotated[Path | None, typer.Option(help="Save the plots, as PNG, SVG or PDF.")]
Form = Annotated[
    str | None, typer.Option(help="Also give the gains as parallel, standard, series or band.")
]
Span = Annotated[float, typer.Option(help="For band: the measurement's range over the output's.")]
Code = Annotated[bool, typer.Option("--code", help="Also give a sampled PID's equations.")]


@commands.command()
def tune(
    spec: SpecPath,
    json: JsonFlag = False,
    plot: PlotPath = None,
    report: Annotated[Path | None, typer.Option(help="Save an HTML report.")] = None,
    form: Annotated[
        str | None, typer.Option(help="Tune in parallel, standard, series or band form.")
    ] = None,
    span: Span = 1.0,
    digits: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=_MOST_DIGITS,
            help="Round the gains to this. By default 4, or as the specs need.",
        ),
    ] = None,
    code: Code = False,
    budget: Annotated[int | None, typer.Option(min=1, help="The most controllers to try.")] = None,
    seed: int = 0,
) -> None:
    """Tune a controller on a model. The exit status is 1 if a spec fails."""
    from ctrlopt.tuning import api
    from ctrlopt.tuning.specfile import read_spec

    file = read_spec(spec)
    output = _Output(json, form, _MOST_DIGITS, span, code, plot, report)
    output.check()
    current = file.current_gains()
    # Today's gains mean what the file says, whatever form the new ones are asked in.
    x0 = file.controller.build().given(_with_span(current, span)) if current else None
    design = api.tune(**file.arguments(form), x0=x0, budget=budget, seed=seed)
    if current:
        design = replace(design, baseline_name="current")
    output.show(_rounded(design, digits, form, span))


@commands.command()
def check(
    spec: SpecPath,
    gains: Annotated[
        list[str] | None,
        typer.Argument(help="Such as kc=3 ti=200. By default, the file's current gains."),
    ] = None,
    design: Annotated[
        Path | None, typer.Option(help="Take the controller from the output of `tune --json`.")
    ] = None,
    json: JsonFlag = False,
    plot: PlotPath = None,
    form: Form = None,
    span: Span = 1.0,
    code: Code = False,
) -> None:
    """Check given gains against a spec file. The exit status is 1 if a spec fails."""
    from ctrlopt.files.text import read_text
    from ctrlopt.tuning import api
    from ctrlopt.tuning.specfile import read_spec

    file = read_spec(spec)
    output = _Output(json, form, _CONVERTED_DIGITS, span, code, plot)
    output.check()
    arguments = file.arguments()
    if design is not None and gains:
        raise ValueError("Give gains or --design, not both.")
    if design is not None:
        arguments["controller"] = read_text(design)
    else:
        values = dict(map(_gain, gains)) if gains else file.current_gains()
        if values:
            arguments["controller"] = arguments["controller"].given(_with_span(values, span))
    output.show(api.evaluate(**arguments))


@commands.command()
def example(name: Annotated[str, typer.Argument(help="Leave it out for the list.")] = "") -> None:
    """Print a spec file to start from, as in `ctrlopt example oven > loop.toml`."""
    from ctrlopt import rig
    from ctrlopt.tuning.specfile import examples

    texts = examples() | {"rig": rig.example()}
    if not name:
        rows = [(key, text.partition("\n")[0].removeprefix("# ")) for key, text in texts.items()]
        print_table(["example", "what it shows"], rows)
    elif name in texts:
        print(texts[name], end="")
    else:
        raise ValueError(f"There is no example {name!r}. Choose from {', '.join(texts)}.")


def _gain(text: str) -> tuple[str, Any]:
    name, _, value = text.lower().partition("=")
    try:
        return name, value if name.endswith("form") else float(value)
    except ValueError:
        raise ValueError(f"Write gains as in kc=2.5, with a decimal point; got {text!r}.") from None


def _with_span(gains: dict[str, Any], span: float) -> dict[str, Any]:
    """The gains, with a span for each proportional band that has none."""
    spans = {name.removesuffix("pb") + "span": span for name in gains if name.endswith("pb")}
    return spans | gains


def _rounded(exact: Design, digits: int | None, form: str | None, span: float) -> Design:
    """To so many digits or, by default, to as few as keep the specs."""
    for count in _DEFAULT_DIGITS if digits is None else [digits]:
        try:
            design = exact.rounded(count, form, span=span)
        except ValueError:  # Fixed gains can rule the form out, which the output says.
            design = exact.rounded(count)
        if design.success or not exact.success:
            break
    return design


@dataclass(frozen=True)
class _Output:
    """What the options ask to be printed and saved."""

    json: bool
    form: str | None
    form_digits: int
    span: float
    code: bool
    plot: Path | None
    report: Path | None = None

    def check(self) -> None:
        from ctrlopt.tuning.export.forms import check_form

        check_form(self.form or "parallel", self.span)
        check_writable(self.plot, self.report)

    def show(self, design: Design) -> NoReturn:
        exports, refusals = self._exports(design)
        design = replace(design, notes=design.notes + refusals)
        if self.report is not None and design.result is not None:
            design.result.report(self.report)
        if self.json:
            print_json(design.to_dict() | exports)
        else:
            print(design)
            if self.form in exports:
                gains = format_values(exports[self.form], self.form_digits)
                print(f"\nIn {self.form} form: {gains}")
            if "code" in exports:
                print(f"\n{exports['code']}")
        if self.plot is not None:
            from matplotlib.figure import Figure

            design.plot(Figure()).savefig(self.plot, dpi=_PLOT_DPI)
        raise typer.Exit(0 if design.success else 1)

    def _exports(self, design: Design) -> tuple[dict[str, Any], list[str]]:
        """Those that exist, by name, and why the others do not. The design is shown either way."""
        exports: dict[str, Any] = {}
        refusals = []
        try:
            if self.form:
                exports[self.form] = design.gains(self.form, span=self.span)
        except ValueError as error:
            refusals.append(str(error))
        try:
            if self.code:
                exports["code"] = str(design.difference_equation())
        except ValueError as error:
            refusals.append(str(error))
        return exports, refusals
