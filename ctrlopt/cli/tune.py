"""`ctrlopt tune` and `check`: loops from a spec file or from logs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from ctrlopt.core.formatting import format_values

from .console import JsonFlag, check_writable, print_json
from .export import (
    CodeFiles,
    ExportPaths,
    Precision,
    UnitFlags,
    given_in,
    loop_units,
    parse_units,
    refuse_gains,
)
from .fit import save_plot, summary
from .log_options import with_log_options
from .scenarios import ScenarioFlags, with_scenarios
from .tradeoff import Against, At, asked_tradeoff, show_tradeoff
from .tune_input import JobFlags, parse_setting, read_job

if TYPE_CHECKING:
    from ctrlopt.tuning.export.units import UnitsLike
    from ctrlopt.tuning.plants.fitted import PlantFit
    from ctrlopt.tuning.results.design import Design
    from ctrlopt.tuning.specfile import ControllerTable

commands = typer.Typer()

# Four digits are easy to type in. A gain that lies on a spec's limit may need more.
_DEFAULT_DIGITS = range(4, 9)
# Converting gains to another form blurs the digits beyond these.
_MOST_DIGITS = 12
# Gains that were given are not rounded, so in another form they are cut to this many digits.
_CONVERTED_DIGITS = 6
_PLOT_DPI = 120
_NO_GAINS = (
    "No gains are given, since the fit is too poor to tell which are safe. --plot shows the fit, "
    "and --force tunes on it anyway."
)

SpecPath = Annotated[Path, typer.Argument(help="A TOML spec file; `ctrlopt example` prints one.")]
PlotPath = Annotated[Path | None, typer.Option(help="Save the plots, as PNG, SVG or PDF.")]
Form = Annotated[
    str | None, typer.Option(help="Also give the gains as parallel, standard, series or band.")
]
Span = Annotated[float, typer.Option(help="For band: the measurement's range over the output's.")]
Code = Annotated[bool, typer.Option("--code", help="Also give a sampled controller's equations.")]


def _job_flag(*flags: str, metavar: str, help: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel="Controller and goal")


@commands.command()
@with_log_options
def tune(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Logs, frequency responses, FMUs, or a spec file as `ctrlopt example` prints."
        ),
    ],
    kind: Annotated[
        str | None,
        _job_flag("--type", metavar="TYPE", help="P, PI, PID, LeadLag, or PID*Notch*LowPass."),
    ] = None,
    sample_time: Annotated[
        float | None,
        _job_flag(metavar="TIME", help="The controller's; 0 is continuous. By default the log's."),
    ] = None,
    limits: Annotated[str | None, _job_flag(metavar="LOW..HIGH", help="Of its output.")] = None,
    settings: Annotated[
        list[str] | None,
        _job_flag(
            "--set",
            metavar="NAME=VALUE",
            help="Such as c=0, rate_limit=2 or anti_windup=clamp. May be repeated.",
        ),
    ] = None,
    minimize: Annotated[str | None, _job_flag(metavar="COST", help='Such as "IAE(load)".')] = None,
    specs: Annotated[
        list[str] | None,
        _job_flag("--spec", metavar="SPEC", help='Such as "Overshoot <= 5". May be repeated.'),
    ] = None,
    step: Annotated[float | None, _job_flag(metavar="SIZE", help="The set-point's step.")] = None,
    scenarios: ScenarioFlags = None,
    against: Against = None,
    at: At = None,
    plant: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Of a frequency response or an FMU, such as integrators=2, operating_points=4 or "
            "parameters.mass=20. May be repeated.",
        ),
    ] = None,
    estimate: Annotated[
        bool,
        typer.Option(
            "--estimate", help="Tune on the frequency response in a chirp, multisine or noise log."
        ),
    ] = False,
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
    units: UnitFlags = None,
    export: ExportPaths = None,
    precision: Precision = "double",
    budget: Annotated[int | None, typer.Option(min=1, help="The most controllers to try.")] = None,
    seed: int = 0,
    workers: Annotated[int | None, typer.Option(help="Simulate in so many processes.")] = None,
    store: Annotated[Path | None, typer.Option(help="Keep the trials here, and resume.")] = None,
    timeout: Annotated[float | None, typer.Option(help="The most seconds for a trial.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Tune on a poor fit too.")] = False,
    *,
    layout: dict[str, Any],
) -> None:
    """Tune a controller on data or a model. The exit status is 1 if a spec or the fit fails."""
    from ctrlopt.tuning import api

    code_files = CodeFiles(export or [], precision)
    output = _Output(json, form, _MOST_DIGITS, span, code, code_files, plot, report)
    output.check(files)
    flags = JobFlags(
        kind, sample_time, limits, settings or [], minimize, specs or [], step, scenarios or []
    )
    if parse_units(units):  # A mistake should not wait for a fit.
        refuse_gains(flags.settings)
    file, fit = read_job(files, flags, layout, plant or [], estimates=estimate)
    output.check(file.files)
    output = output.in_units(units, file.controller)
    form = output.form
    if fit is not None:
        is_pid = file.controller.type is None or file.controller.type.upper().startswith("P")
        # Most controllers on a plant are set in standard form.
        output = replace(output, fit=fit, form=form or ("standard" if is_pid else None))
        if fit.verdict == "poor" and not force:
            output.refuse(fit)
    current = file.current_gains()
    # Today's gains mean what the file says, whatever form the new ones are asked in.
    x0 = (
        given_in(file.controller.loop_units(), file.controller.build(), current, span)
        if current
        else None
    )
    arguments = file.arguments(form, fit)
    arguments.update(x0=x0, budget=budget, seed=seed)
    running: dict[str, Any] = {"workers": workers, "store": store, "timeout": timeout}
    if (asked := asked_tradeoff(file, against, at)) is not None:
        if "against" in asked:
            asked["against"] = file.metric(asked["against"])
        exports = {"--report": report, "--code": code, "--export": export, "--units": units}
        exports |= {f"--{name}": value for name, value in running.items()}
        show_tradeoff(arguments | asked, json=json, plot=plot, exports=exports)
    design = api.tune(**arguments, **running)
    if current:
        design = replace(design, baseline_name="current")
    output.show(_rounded(design, digits, output.form, span, output.units))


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
    scenarios: ScenarioFlags = None,
    json: JsonFlag = False,
    plot: PlotPath = None,
    form: Form = None,
    span: Span = 1.0,
    code: Code = False,
    units: UnitFlags = None,
    export: ExportPaths = None,
    precision: Precision = "double",
) -> None:
    """Check given gains against a spec file. The exit status is 1 if a spec fails."""
    from ctrlopt.files.text import read_text
    from ctrlopt.tuning import api
    from ctrlopt.tuning.specfile import read_spec

    file = with_scenarios(read_spec(spec), scenarios)
    code_files = CodeFiles(export or [], precision)
    output = _Output(json, form, _CONVERTED_DIGITS, span, code, code_files, plot)
    output.check([spec, *file.files])
    arguments = file.arguments()
    own = arguments["controller"]
    output = output.in_units(units, file.controller)
    if design is not None and gains:
        raise ValueError("Give gains or --design, not both.")
    if design is not None:
        arguments["controller"] = read_text(design)
    elif gains:
        arguments["controller"] = given_in(output.units, own, dict(map(parse_setting, gains)), span)
    elif current := file.current_gains():
        arguments["controller"] = given_in(file.controller.loop_units(), own, current, span)
    output.show(api.evaluate(**arguments))


def _rounded(
    exact: Design, digits: int | None, form: str | None, span: float, units: UnitsLike
) -> Design:
    """To so many digits or, by default, to as few as keep the specs."""
    for count in _DEFAULT_DIGITS if digits is None else [digits]:
        try:
            design = exact.rounded(count, form, span=span, units=units)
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
    code_files: CodeFiles
    plot: Path | None
    report: Path | None = None
    fit: PlantFit | None = None
    units: UnitsLike = None

    def in_units(self, flags: list[str] | None, table: ControllerTable) -> _Output:
        """With the gains in the units of the flags or else the table, and in a form to match."""
        controller = table.build()
        units = parse_units(flags, controller.blocks) or table.loop_units()
        if not units:
            return self
        by_loop = loop_units(units, controller)
        by_loop.check_span(self.span)
        return replace(self, units=units, form=by_loop.form(self.form or table.form))

    def check(self, inputs: list[Path]) -> None:
        from ctrlopt.tuning.export.forms import check_form

        check_form(self.form or "parallel", self.span)
        check_writable(self.plot, self.report)
        self.code_files.check()
        written = [path.resolve() for path in (self.plot, self.report) if path is not None]
        if clash := next((path for path in inputs if path.resolve() in written), None):
            raise ValueError(f"That would overwrite {clash}. Name another file.")

    def refuse(self, poor: PlantFit) -> NoReturn:
        """Show a fit that is too poor for gains."""
        if self.json:
            print_json({"success": False, "message": _NO_GAINS, "fit": summary(poor)})
        else:
            print(f"{poor}\n\n{_NO_GAINS}")
        if self.plot is not None:
            save_plot(poor, self.plot)
        raise typer.Exit(1)

    def show(self, design: Design) -> NoReturn:
        exports, refusals = self._exports(design)
        if refusals:
            design = replace(design, notes=design.notes + refusals)
        if self.report is not None and design.result is not None:
            design.result.report(self.report)
        if self.json:
            print_json(
                design.to_dict() | exports | ({"fit": summary(self.fit)} if self.fit else {})
            )
        else:
            self._print(design, exports)
        if self.plot is not None:
            from matplotlib.figure import Figure

            design.plot(Figure()).savefig(self.plot, dpi=_PLOT_DPI)
        self.code_files.write(design)
        raise typer.Exit(0 if design.success else 1)

    def _print(self, design: Design, exports: dict[str, Any]) -> None:
        if self.fit is not None:
            print(f"{self.fit}\n")
        print(design)
        if self.form in exports:
            unit = ", with times in seconds" if design.survey else ""
            if self.units:
                unit = f", with {loop_units(self.units, design.tuned)}"
            gains = format_values(exports[self.form], self.form_digits)
            print(f"\nIn {self.form} form{unit}: {gains}")
            if design.survey and design.before and design.baseline_name == "current":
                with suppress(ValueError):  # Today's gains may not have this form.
                    print(f"Today: {format_values(self._gains(design.before))}")
        if "code" in exports:
            print(f"\n{exports['code']}")

    def _gains(self, design: Design) -> dict[str, float]:
        return design.gains(self.form, span=self.span, units=self.units)

    def _exports(self, design: Design) -> tuple[dict[str, Any], list[str]]:
        """Those that exist, by name, and why the others do not. The design is shown either way."""
        exports: dict[str, Any] = {}
        refusals = []
        try:
            if self.form:
                exports[self.form] = self._gains(design)
        except ValueError as error:
            refusals.append(str(error))
        try:
            if self.code:
                exports["code"] = design.code("python").rstrip()
        except ValueError as error:
            refusals.append(str(error))
        return exports, refusals
