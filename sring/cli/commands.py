"""`sring simulate`, `tune`, `compare` and `waits`.

Whatever is slow to load is imported inside a command, so that `--help` stays quick.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ctrlopt.cli.console import JsonFlag, check_writable, print_json, print_table, run
from ctrlopt.core.formatting import format_count, format_number
from sring.exact.limits import why_not_exact
from sring.experiments.costs import COST_FORMS, WAITING_SITES, day_cost
from sring.experiments.instance import DEFAULT_DAYS_OF_WAITS, DEFAULT_OTHER_DAYS
from sring.model import POLICY_NAMES
from sring.policies import BASELINES
from sring.ring import DEFAULT_BUDGET, Ring

from .files import write_table
from .options import POLICY_FORMS, RingOptions, parse_policy
from .output import describe_ring, print_heading, print_ranking, print_tuned, save_figure

# The cost of one day is exact, and gets more digits than a mean over random days.
_DAY_COST_DIGITS = 6
_WEIGHTS_WITH_LEADING_MINUS = re.compile(r"-[\d.].*,")

app = typer.Typer(
    help="Simulate, tune and compare elevator policies on the S-Ring.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Days = Annotated[int, typer.Option(min=2, help="How many other days to judge on.")]
Cost = Annotated[str, typer.Option(help=f"What to judge by: {COST_FORMS} (steps).")]
Policies = Annotated[
    list[str] | None,
    typer.Argument(help=POLICY_FORMS, show_default="greedy balance, and optimal on a small ring"),
]
Table = Annotated[Path | None, typer.Option("--csv", help="Save the comparison as a CSV table.")]


def main() -> None:
    """Run the command in `sys.argv`."""
    for position, argument in enumerate(sys.argv):
        # A space in front keeps weights such as -1,0,2 from being read as an option.
        if _WEIGHTS_WITH_LEADING_MINUS.match(argument):
            sys.argv[position] = f" {argument}"
    run(app)


def ring_command(command: Callable[..., None]) -> Callable[..., None]:
    """Register a command whose parameter `options` gathers the `RingOptions`.

    Typer reads a command's options from its signature. So it gets a wrapper whose signature has
    the command's other parameters, followed by the fields of `RingOptions`.
    """
    ring_parameters = inspect.signature(RingOptions).parameters
    own_parameters = dict(inspect.signature(command, eval_str=True).parameters)
    del own_parameters["options"]
    parameters = [*own_parameters.values(), *ring_parameters.values()]

    @functools.wraps(command)
    def with_ring(**values: Any) -> None:
        ring_values = {name: values[name] for name in ring_parameters}
        own_values = {name: values[name] for name in own_parameters}
        command(RingOptions(**ring_values), **own_values)

    with_ring.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_ring.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return app.command()(with_ring)


@ring_command
def simulate(
    options: RingOptions,
    policy: Annotated[str, typer.Argument(help=POLICY_FORMS)] = "greedy",
    cost: Cost = "mean",
    exact: Annotated[bool, typer.Option("--exact", help="Add the long-run cost.")] = False,
    waits: Annotated[Path | None, typer.Option(help="Save each passenger's wait as CSV.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Save the space-time diagram, as .png, .svg or .pdf.")
    ] = None,
    plot_from: Annotated[int, typer.Option(min=0, help="The diagram's first step.")] = 0,
    plot_steps: Annotated[
        int | None, typer.Option(min=1, help="The diagram's length.", show_default="40 laps")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run one policy through a day: its cost, and the waiting times at each site."""
    check_writable(waits, plot)
    if options.patterns() is not None:
        raise ValueError("One day has one traffic pattern. For several, use `sring compare`.")
    is_mean = day_cost(cost) is WAITING_SITES
    if exact and not is_mean:
        raise ValueError("Only the mean has an exact long-run cost; leave out --cost or --exact.")
    ring = options.build_ring()
    day = ring.simulate(parse_policy(policy, ring))
    exact_cost = ring.exact_cost(day.policy) if exact else None
    if waits is not None:
        write_table(waits, day.waits())
    if plot is not None:
        save_figure(plot, lambda new: day.plot(new.subplots(), start=plot_from, steps=plot_steps))
    value = day.cost if is_mean else ring.cost(day.policy, cost=cost)
    times = day.waiting_times().reset_index()

    if as_json:
        output = {"ring": ring.settings(), "policy": policy, "judged_by": cost, "cost": value}
        if exact:
            output["exact_cost"] = exact_cost
        output["waiting_times"] = times.to_dict("records")
        print_json(output)
        return
    print_heading(ring, None, cost)
    print(f"Cost on this day: {format_number(value, _DAY_COST_DIGITS)}")
    if exact:
        print(f"Cost in the long run: {format_number(exact_cost, _DAY_COST_DIGITS)}")
    print()
    print_table(list(times), times.itertuples(index=False), "Waiting times of calls, in steps")


@ring_command
def tune(
    options: RingOptions,
    cost: Cost = "mean",
    hidden: Annotated[int, typer.Option(help="Tune an MLP with this many hidden units.")] = 0,
    window: Annotated[
        int | None, typer.Option(help="See this many sites each way, to fit any building.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="A policy to improve on, besides the simple rules.")
    ] = None,
    budget: Annotated[int, typer.Option(min=1, help="Trials of the study.")] = DEFAULT_BUDGET,
    method: Annotated[
        str | None,
        typer.Option(
            help="Use one method alone: auto, nnsgo, bo, spo or random.",
            show_default="evolution in batches, then auto",
        ),
    ] = None,
    tuning_days: Annotated[
        int | None,
        typer.Option(help="Days in each trial, for each pattern.", show_default="3 million steps"),
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="A new day for each trial.")] = False,
    days: Days = DEFAULT_OTHER_DAYS,
    save: Annotated[Path | None, typer.Option(help="Save the policy as JSON.")] = None,
    csv: Table = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Tune a policy's weights, then judge it on other days and against the optimum."""
    check_writable(save, csv, report)
    ring = options.build_ring()
    patterns = options.patterns()
    if csv is not None:
        ring.known_traffic("The other days of --csv")
    tuned = ring.tune(
        cost=cost,
        traffic=patterns,
        hidden=hidden,
        window=window,
        start=None if start is None else parse_policy(start, ring),
        tuning_days=tuning_days,
        days=days,
        budget=budget,
        method=method,
        fresh=fresh,
        progress=False if as_json else None,  # None shows the bar in a terminal.
    )
    if save is not None:
        tuned.save(save)
    if csv is not None:
        write_table(csv, tuned.comparison.reset_index())

    if as_json:
        output = {
            "ring": ring.settings(patterns),
            "weights": tuned.weights,
            "method": tuned.result.method,
            "evaluations": tuned.result.nfev,
            "screened": tuned.screened,
            "judged_by": cost,
            "cost": tuned.result.fun,
            **asdict(tuned.assessment),
        }
        if patterns is not None:
            output["policies"] = tuned.comparison.reset_index().to_dict("records")
        print_json(output)
    else:
        print_heading(ring, patterns, cost)
        print_tuned(tuned)
    if report is not None:
        print(f"Writing {report}. Ranking the weights may take a minute.", file=sys.stderr)
        tuned.result.report(report, title=f"A tuned policy: {describe_ring(ring, patterns)}")


@ring_command
def compare(
    options: RingOptions,
    policies: Policies = None,
    cost: Cost = "mean",
    days: Days = DEFAULT_OTHER_DAYS,
    against: Annotated[
        str | None, typer.Option(help="The policy to measure from.", show_default="the best")
    ] = None,
    csv: Table = None,
    daily: Annotated[Path | None, typer.Option(help="Save each day's costs as CSV.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run policies on the same days, and rank them with 95 % confidence intervals."""
    check_writable(csv, daily)
    ring = options.build_ring()
    patterns = options.patterns()
    rivals = _parse_policies(policies, ring, patterns)
    table = ring.compare(rivals, days=days, cost=cost, traffic=patterns, against=against)
    if csv is not None:
        write_table(csv, table.reset_index())
    if daily is not None:
        costs = ring.daily_costs(rivals, days=days, cost=cost, traffic=patterns)
        write_table(daily, costs.reset_index(allow_duplicates=True))
    if as_json:
        ranking = table.reset_index().to_dict("records")
        settings = ring.settings(patterns)
        print_json({"ring": settings, "judged_by": cost, "days": days, "policies": ranking})
        return
    print_heading(ring, patterns, cost)
    print_ranking(table, days, against)


@ring_command
def waits(
    options: RingOptions,
    policies: Policies = None,
    days: Annotated[int, typer.Option(help="How many other days.")] = DEFAULT_DAYS_OF_WAITS,
    csv: Annotated[Path | None, typer.Option(help="Save each passenger's wait as CSV.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Save the distributions, as .png, .svg or .pdf.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """The passengers' waits under each policy on the same days: summary, table and plot."""
    from sring.experiments.comparison import summarise_waits

    check_writable(csv, plot)
    ring = options.build_ring()
    patterns = options.patterns()
    table = ring.waits(_parse_policies(policies, ring, patterns), days=days, traffic=patterns)
    if csv is not None:
        write_table(csv, table)
    if plot is not None:
        from sring.experiments.plots import draw_waits

        save_figure(plot, lambda figure: draw_waits(table, ring.sites, figure))
    summary = summarise_waits(table).reset_index()
    if as_json:
        settings = ring.settings(patterns)
        print_json({"ring": settings, "days": days, "waits": summary.to_dict("records")})
        return
    print_heading(ring, patterns)
    title = f"Waits in steps, of all passengers of the same {format_count(days, 'day')}"
    print_table(list(summary), summary.itertuples(index=False), title)


def _parse_policies(
    names: list[str] | None, ring: Ring, patterns: Mapping[str, Any] | None
) -> dict[str, Any]:
    """By default the baselines and, where it is quick to find, the optimal policy."""
    ring.known_traffic("Other days")  # Otherwise the error would be about the optimal policy.
    if not names:
        has_optimum = patterns is None and not why_not_exact(ring.building, BASELINES["greedy"])
        names = list(POLICY_NAMES if has_optimum else BASELINES)
    return {name: parse_policy(name, ring) for name in names}
