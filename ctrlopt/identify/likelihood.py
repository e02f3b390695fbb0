"""The posterior density of a model structure's parameters, by the prediction-error method.

    y = Φ(θ) w + v

The columns of Φ are simulated responses, and their weights w (the gain, each log's offset and
initial state, and the gains of further inputs) enter linearly. A Kalman filter for the noise v
turns y and Φ into white innovations e and Ψ, of variances S. With a normal prior of precision Λ,
w is integrated out:

    -ln p(y | θ) = ½ (‖e - Ψ ŵ‖² + ŵᵀ Λ ŵ + Σ ln S + ln |ΨᵀΨ + Λ| - ln |Λ|),   ŵ = (ΨᵀΨ + Λ)⁻¹ Ψᵀ e

This holds under feedback too, since each input depends only on earlier measurements. It is the
direct method of Forssell and Ljung, "Closed-loop identification revisited". An unstable model
cannot be simulated for long, so both sides pass an all-pass filter that mirrors its pole.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .actuator import actuator_parameters, plant_input
from .curves import CURVES, SHAPE, bend_gain, unbent
from .dipole import SIZES, dipole_columns, dipole_parameters
from .disturbances import filter_settings, noise_parameters
from .kernels import all_pass, simulate, whiten
from .parameters import Scales, Values
from .records import Held, Record
from .structures import (
    Core,
    Dynamics,
    Extra,
    InitialState,
    ModelStructure,
    dead_time_parameter,
    lag_parameter,
)

# The prior of a weight lets its column explain this many times the measurement's range.
_WEIGHT_PRIOR_IN_SWINGS = 10.0
# On the diagonal of ΨᵀΨ, relative to it, for columns that are nearly dependent.
_RIDGE = 1e-12
_TINY = 1e-100  # Keeps a column of zeros solvable.
_UNIT_STEP = Held(np.zeros(1, dtype=np.int64), np.ones((1, 1)))
# The weights that all logs share come first: the gain, a dipole's, and those of further inputs.
GAIN = 0
DIPOLE = slice(1, 1 + len(SIZES))


class Evaluation(NamedTuple):
    """The likelihood at a batch of parameters. The first axis of each field is the batch.

    Attributes:
        cost: The negative logarithm of the posterior density, less a constant.
        weights, information: ŵ, and its inverse covariance.
        innovations, log_precision: e - Ψ ŵ and -½ ln S, at the points of all records.
    """

    cost: np.ndarray
    weights: np.ndarray
    information: np.ndarray
    innovations: np.ndarray
    log_precision: np.ndarray


class ModelLikelihood:
    """One structure on a set of records.

    Attributes:
        names, mean, std, low, high: The parameters θ and their priors, as in `Parameter`.
        noise_count: How many of them, at the front, are the noise model's.
        shared_weights: How many weights, at the front, all records have in common.
    """

    def __init__(self, structure: ModelStructure, records: Sequence[Record], scales: Scales):
        self.structure = structure
        self.records = records
        self.scales = scales
        parameters = noise_parameters(scales)
        self.noise_count = len(parameters)
        parameters += structure.parameters(scales)
        parameters += actuator_parameters(structure.extras, scales)
        parameters += [each for extra, each in CURVES.items() if extra in structure.extras]
        if Extra.CURVE in structure.extras:
            parameters.append(SHAPE)
        self._has_dipole = Extra.DIPOLE in structure.extras
        if self._has_dipole:
            parameters += dipole_parameters(scales)
        for index in range(len(records[0].inputs)):
            parameters.append(lag_parameter(f"lag {index}", scales))
            parameters.append(dead_time_parameter(f"dead_time {index}", scales))
        self.names = [parameter.name for parameter in parameters]
        self.mean, self.std, self.low, self.high = np.array([p[1:] for p in parameters]).T
        self.shared_weights = 1 + self._has_dipole * len(SIZES) + len(records[0].inputs)
        is_at_rest = structure.start is InitialState.AT_REST
        self._rests_roughly = is_at_rest and any(record.u0_error for record in records)

    def point(self, values: Mapping[str, float]) -> np.ndarray:
        """θ with these values, and the prior's mean for the rest."""
        theta = [values.get(name, mean) for name, mean in zip(self.names, self.mean, strict=True)]
        return np.clip(theta, self.low, self.high)

    def hold_white_noise(self, std: float | None = None) -> None:
        """Take the disturbances out of the model, and fix the white noise if it is given."""
        for index, name in enumerate(self.names[: self.noise_count]):
            if name != "white":
                self.high[index] = self.low[index]
            elif std is not None:
                self.high[index] = self.low[index] = np.log(std)

    def values(self, thetas: np.ndarray) -> Values:
        """The columns of a batch of θ, by name."""
        return dict(zip(self.names, thetas.T, strict=True))

    def __call__(self, thetas: np.ndarray) -> Evaluation:
        """Evaluate a batch of shape (models, parameters)."""
        values = self.values(thetas)
        noise = filter_settings(values, self.scales)
        blocks = [self.columns(values, record) for record in self.records]
        places = self._places(blocks[0].shape[1] - 1)
        count = places[-1][-1] + 1

        # The normal equations of all records, each of which has weights of its own.
        information = np.zeros((len(thetas), count, count))
        projection = np.zeros((len(thetas), count))
        prior = np.full((len(thetas), count), _TINY)
        precisions = []
        for record, block, place in zip(self.records, blocks, places, strict=True):
            prior[:, place] += self._prior_precision(values, block, record)
            precisions.append(whiten(noise, record.waits, record.counts, block))
            gram = block @ block.transpose(0, 2, 1)
            information[:, place[:, None], place] += gram[:, :-1, :-1]
            projection[:, place] += gram[:, :-1, -1]
        diagonal = np.einsum("mcc->mc", information)
        diagonal += _RIDGE * diagonal + prior
        weights = np.linalg.solve(information, projection[..., None])[..., 0]

        innovations = np.hstack(
            [
                _unexplained(block, weights[:, place])
                for block, place in zip(blocks, places, strict=True)
            ]
        )
        log_precision = np.log(np.hstack(precisions))
        cost = np.einsum("mp,mp->m", innovations, innovations)
        cost += (prior * weights**2 - np.log(prior)).sum(axis=1)
        cost += np.linalg.slogdet(information)[1]
        cost += (((thetas - self.mean) / self.std) ** 2).sum(axis=1)
        cost = cost / 2 - log_precision.sum(axis=1) + self._all_pass_cost(values)
        cost[~np.isfinite(cost)] = np.inf
        return Evaluation(cost, weights, information, innovations, log_precision)

    def columns(self, values: Values, record: Record) -> np.ndarray:
        """Φ and then y, shape (models, weights + 1, points). The record's own weights come last."""
        structure = self.structure
        plant = structure.dynamics(values, self.scales, mirrored=True)
        columns = [_response(plant, plant_input(values, record, self.scales), record)]
        if self._has_dipole:
            columns += dipole_columns(values, record.t, columns[GAIN])
        for index, signal in enumerate(record.inputs):
            path = structure.input_dynamics(values, self.scales, index)
            columns.append(_response(path, signal, record))
        columns.append(np.ones(1))
        columns += self._initial_responses(plant, record)
        measurement = record.y
        if structure.core is Core.UNSTABLE:
            lag = np.exp(values["lag"])
            columns.append(np.exp(-record.t / lag[:, None]))  # The filter's own start.
            measurement = all_pass(lag, record.t, record.y)
        if Extra.GAIN_BY_LOG in structure.extras:
            columns.append(columns[GAIN])
        columns.append(measurement)

        block = np.empty((len(plant.delay), len(columns), len(record.t)))
        for index, column in enumerate(columns):
            block[:, index] = column
        if Extra.BEND in structure.extras:
            self._bend(block, values["bend"][:, None], record)
        return block

    def _bend(self, block: np.ndarray, bend: np.ndarray, record: Record) -> None:
        """Turn y = h(Φ w) into a linear problem, with the tangent of h at the point before.

        A tangent at the point itself would let a model cancel that point's noise.
        """
        outputs = self.scales.outputs
        before = np.append(record.y[0], record.y[:-1])
        levels = record.y0 + before
        block[:, -1] = unbent(bend, levels, outputs) - unbent(bend, record.y0, outputs)
        block *= bend_gain(bend, levels, outputs)[:, None]
        block[:, -1] += record.y - before

    def errors(self, theta: np.ndarray, weights: np.ndarray, record: Record) -> np.ndarray:
        """The measurement less the simulated model, with the shared weights and the record's."""
        block = self.columns(self.values(theta[None]), record)
        return _unexplained(block, weights[None])[0]

    def weights_by_record(self, weights: np.ndarray) -> list[np.ndarray]:
        """For each record, the shared weights, its offset, its initial state and its own gain."""
        own = (len(weights) - self.shared_weights) // len(self.records)
        return [weights[place] for place in self._places(self.shared_weights + own)]

    def _places(self, width: int) -> list[np.ndarray]:
        shared = np.arange(self.shared_weights)
        own = np.arange(self.shared_weights, width)
        return [np.concatenate([shared, own + i * len(own)]) for i in range(len(self.records))]

    def _prior_precision(self, values: Values, block: np.ndarray, record: Record) -> np.ndarray:
        """The diagonal of Λ for one record's columns."""
        power = np.einsum("mcp,mcp->mc", block, block)[:, :-1] / block.shape[2]
        precision = power / (_WEIGHT_PRIOR_IN_SWINGS * self.scales.swing) ** 2
        if not (self._rests_roughly or self._has_dipole or "gain_spread" in values):
            return precision
        rough_gain = np.ptp(record.y) / np.ptp(block[:, GAIN], axis=1)
        if self._rests_roughly:
            # The weight after the offset is the gain times the error of the input at rest.
            variance = (rough_gain * record.u0_error) ** 2
            precision[:, self.shared_weights + 1] = 1 / (variance + _TINY)
        if self._has_dipole:  # The records' precisions are added up.
            precision[:, DIPOLE] = np.outer(rough_gain, SIZES) ** -2 / len(self.records)
        if "gain_spread" in values:
            precision[:, -1] = (rough_gain * np.exp(values["gain_spread"])) ** -2
        return precision

    def _initial_responses(self, plant: Dynamics, record: Record) -> list[np.ndarray]:
        """What an earlier input leaves behind, and the free responses of a plant in motion."""
        if self.structure.start is InitialState.AT_REST and not self._rests_roughly:
            return []
        if self.structure.only_balances:
            return [record.t]  # It was never at rest, but ramped.
        paths = [plant]
        if self.structure.start is InitialState.MOVING:
            # With the offset, a step response and its derivatives span every free response.
            for power in range(self.structure.order):
                num = np.zeros_like(plant.num)
                num[:, power] = 1.0
                paths.append(Dynamics(num, plant.den, np.zeros_like(plant.delay)))
        return [_response(path, _UNIT_STEP, record) for path in paths]

    def _all_pass_cost(self, values: Values) -> np.ndarray | float:
        """The filter shrinks the innovations by exp(-period / T) each, which this puts back."""
        if self.structure.core is not Core.UNSTABLE:
            return 0.0
        return sum(record.waits.sum() for record in self.records) * np.exp(-values["lag"])


def _response(path: Dynamics, signal: Held, record: Record) -> np.ndarray:
    """At the record's times, shape (models, points)."""
    per_tick = record.tick ** -np.arange(path.den.shape[1], dtype=float)
    num = path.num * per_tick[:-1]
    den = path.den * per_tick
    return simulate(num, den, path.delay / record.tick, *signal, record.t / record.tick)


def _unexplained(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return block[:, -1] - (weights[:, None] @ block[:, :-1])[:, 0]
