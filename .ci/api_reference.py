"""Write docs/reference/api.md from the signatures and docstrings of the public names."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import ctrlopt
import sring

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "api.md"
MODULES = {
    "ctrlopt": ctrlopt,
    "ctrlopt.problems": ctrlopt.problems,
    "ctrlopt.plots": ctrlopt.plots,
    "ctrlopt.tuning": ctrlopt.tuning,
    "sring": sring,
}
# What the study calls on a method, and the space on a parameter, is not for users.
WITH_MEMBERS = {"Study", "Result", "Problem", "Rig", "Design", "Gains", "Plant", "Ring", "Response"}


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    text = f"{name}{inspect.Signature(bare)}".replace("|", r"\|")
    return re.sub(r"<[^<>]*>", "...", text)


def row(name, thing):
    summary = " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split()).replace("|", r"\|")
    made_by_us = name in ("Result", "Trial", "Design", "Status")
    is_error = isinstance(thing, type) and issubclass(thing, Exception)
    plain = made_by_us or is_error or not callable(thing)
    return f"| `{name if plain else call(name, thing)}` | {summary} |"


def members(name, thing):
    if name in ("Design", "Ring"):  # They inherit their verdict and their model.
        return vars(thing.__base__) | vars(thing)
    found = vars(thing) if name in WITH_MEMBERS else {}
    return {member: value for member, value in found.items() if f"{name}.{member}" != "Result.of"}


def rows(module):
    own = [n for n, f in vars(module).items() if getattr(f, "__module__", "") == module.__name__]
    for name in sorted(getattr(module, "__all__", own), key=str.lower):
        if name.startswith("_"):
            continue
        thing = getattr(module, name)
        if inspect.ismodule(thing):  # It has a table of its own.
            continue
        yield row(name, thing)
        for member, value in members(name, thing).items():
            kinds = (property, cached_property, classmethod, type(rows))
            if not member.startswith("_") and isinstance(value, kinds) and value.__doc__:
                yield row(f"{name}.{member}", getattr(thing, member))


def page():
    lines = [
        "# API reference",
        "",
        "`help(name)` explains every argument. `python .ci/api_reference.py` writes this page.",
    ]
    for title, module in MODULES.items():
        lines += ["", f"## `{title}`", "", "| Name | What it is |", "|---|---|", *rows(module)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
