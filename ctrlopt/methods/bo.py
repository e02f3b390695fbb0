"""Bayesian optimisation: Algorithm 1 of Uwadukunze, Bombois, Gilson and Albisser."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.core.history import History
from ctrlopt.surrogates.kernels import RBF, Kernel, Matern, Radial
from ctrlopt.surrogates.process import GaussianProcess

from .acquisitions import Acquisition, AcquisitionLike, acquisition_named, check_acquisition
from .initial import InitialDesign, design_size
from .step import MOST_POINTS, SmartGrid, Step, check_sizes

_KERNELS: dict[str, type[Radial]] = {"matern": Matern, "rbf": RBF}


@dataclass(frozen=True, kw_only=True)
class BO(SmartGrid):
    """A Gaussian process of the cost, and an acquisition that weighs its mean and its uncertainty.

    Args:
        kernel: "matern" (5/2), "rbf", or a `Kernel`.
        acquisition: "ei" (log expected improvement), "ucb", "pi", "mean", or a function of
            `(mean, std, best)` to maximise. By default "ei", or "ucb" if `beta` is given.
        beta: The weight of the standard deviation in "ucb". By default 2.
        per_input: One length scale for each input, or one for all.
        warp: Model the warped cost, so that a few huge costs do not flatten the rest.
        raw_distances: Measure distances in the parameters' own units, not in the unit cube.
        lazy_refit: Refit the kernel whenever the data have grown by 8 %, and not at every step.
        initial: The size of the first design, counting earlier data. By default 2 d + 2.
        max_points: The most results that the model sees: the best, their neighbours, and others.
    """

    kernel: str | Kernel = "matern"
    acquisition: AcquisitionLike | None = None
    beta: float | None = None
    per_input: bool = True
    warp: bool = True
    raw_distances: bool = False
    lazy_refit: bool = True
    initial: int | None = None
    max_points: int = 200

    def __post_init__(self) -> None:
        if self.beta is not None:
            real_number("beta", self.beta, least=0)
            if str(self.acquisition or "ucb").lower() != "ucb":
                raise ValueError(f"beta belongs to acquisition='ucb', not {self.acquisition!r}.")
        check_sizes(self.initial, self.max_points)
        check_acquisition(self._acquisition())
        self._kernel()  # Raises if there is no such kernel.

    @classmethod
    def paper(cls, **changes: Any) -> BO:
        """As in the paper's controller case: raw cost and distances, one length scale, β = 1."""
        settings: dict[str, Any] = {
            "kernel": "rbf",
            "per_input": False,
            "warp": False,
            "raw_distances": True,
            "lazy_refit": False,
            "initial": 1,
            "max_points": MOST_POINTS,
        }
        if str(changes.get("acquisition") or "ucb").lower() == "ucb":
            settings["beta"] = 1.0
        return cls(**settings | changes)

    def design(self, history: History) -> InitialDesign:
        size = self.initial or design_size(history, 2 * history.dimension + 2)
        return InitialDesign("sobol", size)

    def step(self, history: History) -> Step:
        return Step(
            surrogate=GaussianProcess(self._kernel(), lazy_refit=self.lazy_refit),
            acquisition=self._acquisition(),
            warp=self.warp,
            raw_distances=self.raw_distances,
            max_points=int(self.max_points),
        )

    def _kernel(self) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        kind = one_of("kernel", self.kernel, _KERNELS)
        return kind(per_input=self.per_input)

    def _acquisition(self) -> Acquisition:
        if self.beta is not None:
            return acquisition_named("ucb", self.beta)
        return acquisition_named(self.acquisition or "ei")
