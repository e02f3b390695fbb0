"""Each exported form of a design must be the controller that was tuned."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .frequency import Pid
from .plants import Model

_TOLERANCE = 1e-6
_SPAN = 2


def wrong_exports(design: Any, model: Model, pid: Pid) -> Iterator[str]:
    omega = np.geomspace(1e-3, 3 / (model.dt or 1e-2), 40)
    wanted = pid.at(model.variable(omega), model.dt)
    point = model.variable(omega) if model.dt else 1j * omega / model.scale
    s = (1 - 1 / point) / (model.dt * model.scale) if model.dt else point
    responses = {"controller": design.controller(point)}
    for form in ("standard", "series", "band"):
        try:
            responses[form] = _response_of(form, design.gains(form, span=_SPAN), s)
        except ValueError:  # Not all gains have every form.
            continue
    for name, response in responses.items():
        if not np.allclose(response, wanted, rtol=_TOLERANCE, atol=0):
            yield name
    if model.dt and not _replays(design, model.dt * model.scale):
        yield "difference equation"


def _response_of(form: str, gains: dict[str, float], s: np.ndarray) -> np.ndarray:
    kc = gains.get("kc") or 100 / (_SPAN * gains["pb"])
    integral = 1 / (gains["ti"] * s)
    derivative = gains.get("td", 0) * s
    lag = gains.get("tf", 0) * s + 1
    if form == "series":
        return kc * (1 + integral) * (derivative + 1) / lag
    return kc * (1 + integral + derivative / lag)


def _replays(design: Any, dt: float) -> bool:
    """Whether the printed equations, run as Python, give the simulated control signal."""
    once, each_sample = str(design.difference_equation()).split("# Every")
    step = compile("#" + each_sample, "<difference equation>", "exec")
    state = {"u0": 0.0, "y0": 0.0, "r": 1.0}
    exec(once, state)
    simulated = design.response().at_samples(dt)
    replayed = []
    for y in simulated.y:
        state["y"] = y
        exec(step, state)
        replayed.append(state["u"])
    return np.allclose(replayed, simulated.u, rtol=0, atol=_TOLERANCE * abs(simulated.u).max())
