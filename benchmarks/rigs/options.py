"""The command-line options that choose the rigs and the seeds."""

import argparse

from .scoring import SEEDS
from .sets import RIGS, SETS
from .simulator import SimulatedRig


def rig_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("rigs", nargs="*", default=["race"], help=f"any of {[*SETS, *RIGS]}")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    return parser


def chosen_rigs(names: list[str]) -> dict[str, SimulatedRig]:
    """The rigs with these names, and those of the sets with these names."""
    return {rig: RIGS[rig] for name in names for rig in SETS.get(name, [name])}
