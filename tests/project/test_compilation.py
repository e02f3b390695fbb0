"""Kernels compile once, stay true to their source, and work where nothing can be cached."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest
from numba.extending import is_jitted

import ctrlopt
import sring

FOLDERS = [Path(package.__file__).parent for package in (ctrlopt, sring)]

COUNT_COMPILATIONS = """
import json
from numba.core.event import install_recorder
import sring

with install_recorder("numba:compile") as recorder:
    cost = sring.Ring(steps=200).cost("balance")
print(json.dumps({"cost": cost, "compiled": len(recorder.buffer), "from": sring.__file__}))
"""


def kernels():
    for folder in FOLDERS:
        for path in folder.rglob("*.py"):
            source = path.read_text(encoding="utf-8")
            if "@kernel" in source or "numba" in source:
                name = ".".join(path.relative_to(folder.parent).with_suffix("").parts)
                yield from filter(is_jitted, vars(import_module(name)).values())


def test_every_kernel_is_cached():
    found = list(kernels())
    assert len(found) > 5
    assert [kernel.__name__ for kernel in found if kernel.stats.cache_path is None] == []


def test_a_kernel_calls_no_kernel_of_another_file():
    """Numba would go on using the cached caller after an edit or upgrade of the other file."""
    calls = []
    for kernel in kernels():
        names, scope = kernel.py_func.__code__.co_names, kernel.py_func.__globals__
        used = [scope[name] for name in names if name in scope]
        modules = [value for value in used if isinstance(value, ModuleType)]
        used += [vars(module).get(name) for module in modules for name in names]
        calls += [(kernel.py_func, callee.py_func) for callee in filter(is_jitted, used)]
    assert calls
    assert [call for call in calls if call[0].__module__ != call[1].__module__] == []


@pytest.fixture
def installed(tmp_path):
    """A copy of both packages that has never run."""
    for folder in FOLDERS:
        shutil.copytree(folder, tmp_path / folder.name, ignore=lambda *_: ["__pycache__"])
    return tmp_path


def simulate(installed, home):
    caches = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    env = {name: value for name, value in os.environ.items() if name not in caches}
    command = [sys.executable, "-c", COUNT_COMPILATIONS]
    output = subprocess.check_output(command, cwd=installed, env={**env, "HOME": str(home)})
    run = json.loads(output)
    assert Path(run["from"]).is_relative_to(installed.resolve())
    assert run["cost"] == sring.Ring(steps=200).cost("balance")
    return run["compiled"]


def test_a_second_run_compiles_nothing(installed):
    assert simulate(installed, home=installed) > 0
    assert simulate(installed, home=installed) == 0


@pytest.mark.skipif(os.name == "nt", reason="the user's cache does not follow HOME")
def test_kernels_compile_where_no_folder_can_be_written(installed):
    # Permissions do not stop root, but a file in the place of each cache folder stops anyone.
    for package in list(installed.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    home = installed / "home"
    home.touch()
    assert simulate(installed, home) > 0
    assert list(installed.rglob("*.nbi")) == []
