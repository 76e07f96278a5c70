"""Results that are computed once and kept on a frozen object.

There are no locks: Python 3.11's own cached property holds one for all instances of a class, which
would make threads that work on different rows wait for each other. Computing twice does no harm.
"""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, overload

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


class cached_property(functools.cached_property[T]):
    @overload
    def __get__(self, instance: None, owner: type[Any] | None = None) -> Any: ...
    @overload
    def __get__(self, instance: object, owner: type[Any] | None = None) -> T: ...
    def __get__(self, instance: object, owner: type[Any] | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(str(self.attrname), self.func(instance))


def remembered(function: Callable[Concatenate[T, P], R]) -> Callable[Concatenate[T, P], R]:
    """Keep a function's result on its first argument, for each tuple of the other arguments."""

    @functools.wraps(function)
    def recall(holder: T, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        results: dict[Any, R] = vars(holder).setdefault("_remembered", {})
        if (key := (recall, *arguments, *keywords.items())) not in results:
            results[key] = function(holder, *arguments, **keywords)
        return results[key]

    return recall


def is_remembered(function: Callable[..., Any], holder: object, *arguments: Any) -> bool:
    """Tell whether a `remembered` function has its result for these positional arguments."""
    return (function, *arguments) in vars(holder).get("_remembered", {})
