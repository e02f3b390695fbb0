"""Tune a live rig run by run.

`rig` is the entry point. It asks `plan` what to run next, has `scoring` turn a log or a typed cost
into a result, and keeps that in a `Study` (`stored`) with a note (`notes`) and the raw signals
(`recording`). `runs` reads them back for `export`, and for the `standing`, which gives the `status`
and the `report`. `importing` reads runs that were made before the study, and `experiment` lets a
function make the runs. `model` fits the plant to the logs and guides the search, and `expectation`
holds what it foresees.
"""

from importlib import resources


def example() -> str:
    """The text of a rig's TOML file, to start from."""
    return (resources.files(__name__) / "oven.toml").read_text(encoding="utf-8")
