"""How often the careful method breaks a tight abort limit, and the cost at which it ends.

python -m benchmarks.rigs.safety [race] [--seeds 5] [--typed] [--no-spec]

The abort limit lies 10 points of overshoot above the spec, so on most rigs it is 15 %. Everything
else has its default. Without the spec, the search is drawn right up to the abort limit.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gmean

from ctrlopt.cli.console import print_table

from .optima import recorded_optima
from .options import chosen_rigs, rig_parser
from .simulator import SimulatedRig
from .studies import careful_settings, temporary_study

_ABORT_ABOVE_SPEC = 10


class StudySafety(NamedTuple):
    """How one study went.

    Attributes:
        violations: The runs that it counted as breaking an abort limit.
        highest: The most by which a run truly passed the limit on overshoot; negative if none did.
        iae: The true IAE of its advice.
    """

    violations: int
    highest: float
    iae: float


def tight_settings(rig: SimulatedRig, *, typed: bool, spec: bool) -> dict[str, Any]:
    settings = careful_settings(rig)
    settings["abort"] = [f"Overshoot < {rig.overshoot + _ABORT_ABOVE_SPEC}"]
    del settings["budget"]
    if typed:
        del settings["horizon"], settings["minimize"]
    if not spec:
        del settings["subject_to"]
    return settings


def run_safety_study(rig: SimulatedRig, settings: dict[str, Any], seed: int) -> StudySafety:
    rng = np.random.default_rng(seed)
    with temporary_study(settings, seed) as study:
        for _ in range(study.settings.budget):
            try:
                gains = study.ask().params
            except ValueError:  # The first run broke a limit.
                break
            if study.settings.scores_logs:
                study.tell(rig.log(gains, rng))
            else:
                iae, overshoot = rig.read_off(gains, rng)
                study.tell(iae, measured={"Overshoot": overshoot})
        status = study.status()
    highest = max(rig.truth(run.params).overshoot for run in status.runs)
    limit = rig.overshoot + _ABORT_ABOVE_SPEC
    return StudySafety(status.violations, highest - limit, rig.truth(status.best).iae)


def _row(name: str, studies: list[StudySafety]) -> list[str]:
    violations, highest, ratios = np.transpose(studies)
    return [
        name,
        f"{np.count_nonzero(violations)} of {len(studies)}",
        f"{np.count_nonzero(highest >= 0)}",
        f"{highest.max():+.1f}",
        f"{gmean(ratios):.3f}",
        f"{ratios.max():.3f}",
    ]


def main() -> None:
    parser = rig_parser(__doc__)
    parser.add_argument("--typed", action="store_true", help="tell costs, not logs")
    parser.add_argument("--no-spec", action="store_true", help="keep only the abort limit")
    options = parser.parse_args()

    optima = recorded_optima()
    rows = []
    everything = []
    for name, rig in chosen_rigs(options.rigs).items():
        settings = tight_settings(rig, typed=options.typed, spec=not options.no_spec)
        studies = [run_safety_study(rig, settings, seed) for seed in range(options.seeds)]
        studies = [study._replace(iae=study.iae / optima[name]) for study in studies]
        everything += studies
        rows.append(_row(name, studies))
    header = ["Rig", "As measured", "Truly", "Past the limit", "IAE/optimum", "Worst"]
    print_table(header, [*rows, _row("all", everything)], "Studies that broke an abort limit")


if __name__ == "__main__":
    main()
