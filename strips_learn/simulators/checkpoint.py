"""In-place checkpoints of an object graph: a deep copy's effect without allocating new objects."""

from collections import deque
from collections.abc import Iterable
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy

SCALAR_TYPES = frozenset({type(None), bool, int, float, str, bytes, numpy.int64})
STATELESS_TYPES = (type, Enum, FunctionType, MethodType, ModuleType)


class Checkpoint:
    """A shallow copy of each mutable container and instance dictionary that is reachable from `root`.

    Restoring preserves object identity, so references between the objects stay consistent. Instances of
    `constant_types` (exact types) and objects without a `__dict__`, such as random generators, are not saved.
    """

    def __init__(self, root: object, constant_types: Iterable[type] = ()):
        self._unordered: list[tuple[Any, Any]] = []
        self._sequences: list[tuple[Any, Any]] = []
        self._deques: list[tuple[deque[Any], list[Any]]] = []
        skipped_types = SCALAR_TYPES.union(constant_types)
        stack, visited = [root], set()
        while stack:
            value = stack.pop()
            if id(value) not in visited:
                visited.add(id(value))
                stack += [child for child in self._save(value) if type(child) not in skipped_types]

    def _save(self, value: Any) -> Iterable[Any]:
        """Copy the contents of `value` if it is mutable, and return the objects that it references."""
        if isinstance(value, dict):
            self._unordered.append((value, dict(value)))
            return value.values()
        if isinstance(value, numpy.ndarray):
            if value.flags.writeable:
                self._sequences.append((numpy.atleast_1d(value), value.copy()))
            return value.flat if value.dtype == object else ()
        if isinstance(value, list | bytearray):
            self._sequences.append((value, value.copy()))
        elif isinstance(value, set):
            self._unordered.append((value, value.copy()))
        elif isinstance(value, deque):
            self._deques.append((value, list(value)))
        elif not isinstance(value, tuple | frozenset):
            has_state = hasattr(value, "__dict__") and not isinstance(value, STATELESS_TYPES)
            return (vars(value),) if has_state else ()
        return value

    def restore(self) -> None:
        for container, contents in self._unordered:
            container.clear()
            container.update(contents)
        for sequence, contents in self._sequences:
            sequence[:] = contents
        for queue, contents in self._deques:
            queue.clear()
            queue.extend(contents)
