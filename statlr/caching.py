"""A cached property without a lock.

Python 3.11's own holds one lock for all instances of a class, which would make threads that work
on different rows wait for each other. Computing a value twice does no harm here.
"""

import functools
from typing import Any, TypeVar, overload

T = TypeVar("T")


class cached_property(functools.cached_property[T]):
    @overload
    def __get__(self, instance: None, owner: type[Any] | None = None) -> Any: ...
    @overload
    def __get__(self, instance: object, owner: type[Any] | None = None) -> T: ...
    def __get__(self, instance: object, owner: type[Any] | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(str(self.attrname), self.func(instance))
