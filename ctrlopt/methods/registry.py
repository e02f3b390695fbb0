"""The built-in methods and their parts, by the names under which a store keeps them.

A registered name, and the fields of its dataclass, are part of the file format. The code that
they stand for may move freely. A store can name nothing else, so opening it runs no foreign code.
"""

from importlib import import_module

from .base import Method

# Paths, not classes, so that a study loads only the libraries that its own method needs.
_METHODS = {
    "Auto": "ctrlopt.methods.auto.method.Auto",
    "NNSGO": "ctrlopt.methods.nnsgo.NNSGO",
    "BO": "ctrlopt.methods.bo.BO",
    "SPO": "ctrlopt.methods.spo.SPO",
    "Random": "ctrlopt.methods.random.Random",
    "Careful": "ctrlopt.methods.careful.method.Careful",
    "ModelBased": "ctrlopt.methods.model_based.method.ModelBased",
}
# These have no name that `method=` takes.
_PARTS = {
    "Pareto": "ctrlopt.methods.pareto.method.Pareto",
    "ConfidenceBound": "ctrlopt.methods.acquisitions.ConfidenceBound",
    "LogExpectedImprovement": "ctrlopt.methods.acquisitions.LogExpectedImprovement",
    "PredictedMean": "ctrlopt.methods.acquisitions.PredictedMean",
    "ProbabilityOfImprovement": "ctrlopt.methods.acquisitions.ProbabilityOfImprovement",
    "Kriging": "ctrlopt.surrogates.kriging.Kriging",
    "Matern": "ctrlopt.surrogates.kernels.Matern",
    "RBF": "ctrlopt.surrogates.kernels.RBF",
    "Forest": "ctrlopt.surrogates.forest.Forest",
    "GaussianProcess": "ctrlopt.surrogates.process.GaussianProcess",
    "MLP": "ctrlopt.surrogates.mlp.MLP",
    "Quadratic": "ctrlopt.surrogates.quadratic.Quadratic",
}
REGISTERED = _METHODS | _PARTS
_NAMES_BY_PATH = {path: name for name, path in REGISTERED.items()}


def name_of(kind: type) -> str:
    """A class's registered name. Any other class, such as a user's, is known by its full path."""
    path = f"{kind.__module__}.{kind.__qualname__}"
    return _NAMES_BY_PATH.get(path, path)


def registered_class(name: str) -> type:
    """The class with this registered name. Raises a KeyError if there is none."""
    module, _, class_name = REGISTERED[name].rpartition(".")
    return getattr(import_module(module), class_name)


def method_named(method: str | Method) -> Method:
    """The method that a name stands for, in any letter case, with its defaults."""
    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        raise TypeError(f"method must be an object, not a class: write {method.__name__}().")
    names = {name.lower(): name for name in _METHODS}
    if not isinstance(method, str) or method.lower() not in names:
        raise ValueError(f"method must be one of {list(names)} or a method; got {method!r}.")
    return registered_class(names[method.lower()])()
