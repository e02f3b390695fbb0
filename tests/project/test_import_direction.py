"""Imports run one way, and numerical code imports no plotting, storage or command-line code."""

import ast
from dataclasses import dataclass
from importlib.util import find_spec, resolve_name
from pathlib import Path

# The parts of ctrlopt, lowest first. Each may import from earlier lines, and from none on its own.
LAYERS = [
    "checks",
    "compiled threads parameters outcome files",
    "space linear surrogates",
    "problem history log",
    "objective problems ledger methods",
    "options data",
    "result store parallel",
    "study",
    "progress",
    "run",
    "analysis",
    "tuning",
    "rig",
    "cli",
]
LEVELS = {f"ctrlopt.{part}": level for level, line in enumerate(LAYERS) for part in line.split()}
LEVELS |= {"ctrlopt.__init__": len(LAYERS), "sring": len(LAYERS) + 1}

# These look upwards, and may do so only inside a function.
UPWARDS = {
    ("ctrlopt.cli.demo", "sring"),
    ("ctrlopt.result", "ctrlopt.analysis"),  # result.importance() and result.report()
}
SHOWING = {"matplotlib", "jinja2", "rich", "typer", "plots", "diagram", "report", "cli"}


@dataclass(frozen=True)
class Import:
    module: str
    target: str
    in_function: bool


def targets_in(node, package, in_function=False):
    """What the code imports when it runs, which leaves out imports for annotations."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, in_function) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{base}.{alias.name}", in_function) for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")):
        for child in ast.iter_child_nodes(node):
            yield from targets_in(child, package, in_function or isinstance(node, ast.FunctionDef))


def imports_of(package):
    folder = Path(find_spec(package).origin).parent
    for path in sorted(folder.rglob("*.py")):
        *parents, name = path.relative_to(folder.parent).with_suffix("").parts
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for target, in_function in targets_in(tree, ".".join(parents)):
            yield Import(".".join([*parents, name]), target, in_function)


IMPORTS = [*imports_of("ctrlopt"), *imports_of("sring")]


def part_of(name):
    if name.split(".")[0] == "sring":
        return "sring"
    part = ".".join(name.split(".")[:2])
    return part if part in LEVELS else "ctrlopt.__init__"


def test_every_part_has_its_layer():
    folder = Path(find_spec("ctrlopt").origin).parent
    parts = {f"ctrlopt.{Path(p.relative_to(folder).parts[0]).stem}" for p in folder.rglob("*.py")}
    assert parts | {"sring"} == set(LEVELS), "update LAYERS in this file"


def test_imports_run_one_way():
    upwards = [
        each
        for each in IMPORTS
        if each.target.split(".")[0] in ("ctrlopt", "sring")
        and part_of(each.target) != part_of(each.module)
        and LEVELS[part_of(each.target)] >= LEVELS[part_of(each.module)]
    ]
    assert {(each.module, part_of(each.target)) for each in upwards} == UPWARDS
    assert all(each.in_function for each in upwards)


def test_only_code_that_shows_results_loads_plotting_or_the_terminal():
    def shows(name):
        return bool(SHOWING.intersection(name.split(".")))

    loading = {each.module for each in IMPORTS if shows(each.target) and not each.in_function}
    assert "ctrlopt.analysis.plots" in loading
    assert {module for module in loading if not shows(module)} == set()


def test_storage_is_reached_through_the_study():
    def users(name):
        return {
            part_of(each.module) for each in IMPORTS if f"{each.target}.".startswith(f"{name}.")
        }

    assert users("sqlite3") == {"ctrlopt.store"}
    assert users("ctrlopt.store") <= {"ctrlopt.store", "ctrlopt.study", "ctrlopt.run"}
