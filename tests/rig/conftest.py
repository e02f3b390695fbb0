import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ctrlopt as co
from benchmarks.rigs.oven import careful_example, write_log
from ctrlopt.cli.app import app


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "oven.toml").write_text(careful_example())
    return tmp_path


@pytest.fixture
def rig():
    return co.Rig.create("oven.toml")


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(app, list(arguments), catch_exceptions=False)


@pytest.fixture
def log(folder):
    """Writes a log of the simulated oven, and gives its name."""
    rng = np.random.default_rng(0)

    def log(kc, ti, name="run.csv", trip=0):
        (folder / name).parent.mkdir(exist_ok=True)
        write_log(folder / name, kc, ti, rng, trip)
        return name

    return log


@pytest.fixture
def step_log():
    """Gives 31 s of a second-order step response with a known overshoot, in per cent."""

    def step_log(overshoot, frequency=1.0, size=1.0, **columns):
        t = np.arange(-5, 125) * 0.25
        decrement = -np.log(overshoot / 100)
        damping = decrement / np.hypot(np.pi, decrement)
        damped = np.sqrt(1 - damping**2)
        phase = frequency * np.maximum(t, 0)
        error = np.exp(-damping * phase) * np.sin(damped * phase + np.arccos(damping)) / damped
        return pd.DataFrame({"t": t, "sp": size * (t >= 0), "pv": size * (1 - error), **columns})

    return step_log
