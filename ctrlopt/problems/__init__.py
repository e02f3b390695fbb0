"""Ready-made problems, for trying a method and for reproducing published results."""

import numpy as np

from ctrlopt.core.checks import whole_number
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.parameters import Real
from ctrlopt.core.problem import Problem

# The paper's controller design example. Polynomials have their highest power first.
_PLANT = (np.array([10.0]), np.array([1.0, 11.0, 10.0]))
_CONTROLLER_DENOMINATOR = np.array([[1.0, 4.2, 0.0]])
# The reference model is the unity feedback loop around 9 / (s (s + 4.2)).
_REFERENCE_GAIN = 9.0
_SAMPLE_TIME = 0.025
_SAMPLES = 200

# Responses held at once, so that memory does not grow with the number of points.
_RESPONSES_AT_ONCE = 1024


def paper_controller(*, log: bool = True) -> Problem:
    """The controller design example of the NNSGO paper (section IV-A).

    The plant is G(s) = 10 / ((s + 10)(s + 1)) and the controller is
    K(s) = k (s + p1)(s + p2) / (s (s + 4.2)). The cost V is the sum of (y_ref - y)² over 200
    samples of the closed loop's step response, 25 ms apart, where y_ref is the step response of
    9 / (s² + 4.2 s + 9). V is 0 at (0.9, 10, 1) and at (0.9, 1, 10).

    Args:
        log: Search on log scales. The paper gives no box; this one has k in [0.1, 5] and p1, p2
            in [0.1, 15].
    """
    from .linear import feedback_step_responses  # It loads Numba, which is slow to import.

    gain = ([_REFERENCE_GAIN], [1.0])
    poles = ([1.0], _CONTROLLER_DENOMINATOR)
    reference = feedback_step_responses(gain, poles, _SAMPLE_TIME, _SAMPLES)

    def errors(points: np.ndarray) -> np.ndarray:
        """Shape (n, samples): y_ref - y for points (n, 3)."""
        k, p1, p2 = points.T
        numerators = np.array([k, k * (p1 + p2), k * p1 * p2]).T
        controllers = (numerators, _CONTROLLER_DENOMINATOR.repeat(len(points), axis=0))
        responses = feedback_step_responses(_PLANT, controllers, _SAMPLE_TIME, _SAMPLES)
        return np.subtract(reference, responses, out=responses)

    def objective(x: np.ndarray) -> Outcome:
        return Outcome(residuals=errors(x[None])[0])

    def batch(points: np.ndarray) -> np.ndarray:
        costs = np.empty(len(points))
        for start in range(0, len(points), _RESPONSES_AT_ONCE):
            rows = slice(start, start + _RESPONSES_AT_ONCE)
            residuals = errors(points[rows])
            np.vecdot(residuals, residuals, out=costs[rows])
        return costs

    space = {
        "k": Real(0.1, 5, log=log),
        "p1": Real(0.1, 15, log=log),
        "p2": Real(0.1, 15, log=log),
    }
    return Problem(space, objective, name="Paper controller", batch=batch, cheap=True)


def rosenbrock(d: int = 2, bounds: tuple[float, float] = (-2.048, 2.048)) -> Problem:
    """Σ 100 (x[i+1] - x[i]²)² + (1 - x[i])² in d dimensions, which is 0 at (1, ..., 1).

    Args:
        bounds: The range of every coordinate.
    """
    d = whole_number("d", d, least=2)

    def batch(points: np.ndarray) -> np.ndarray:
        x = points[..., :-1]
        x_next = points[..., 1:]
        return np.sum(100 * (x_next - x**2) ** 2 + (1 - x) ** 2, axis=-1)

    name = f"Rosenbrock-{d}"
    return Problem([bounds] * d, lambda x: float(batch(x)), name=name, batch=batch, cheap=True)
