"""Methods choose the next trial. They work in the unit cube and minimise."""

from importlib import import_module

from .base import Method

_BY_NAME = {
    "auto": "Auto",
    "nnsgo": "NNSGO",
    "bo": "BO",
    "spo": "SPO",
    "random": "Random",
    "careful": "Careful",
}


def method_named(method: str | Method) -> Method:
    """The method that a name stands for, with its defaults."""
    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        raise TypeError(f"method must be an object, not a class: write {method.__name__}().")
    if not isinstance(method, str) or method.lower() not in _BY_NAME:
        raise ValueError(f"method must be one of {list(_BY_NAME)} or a method; got {method!r}.")
    name = method.lower()
    return getattr(import_module(f".{name}", __name__), _BY_NAME[name])()
