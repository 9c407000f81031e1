"""The simulator protocol, and a wrapper that reports its violations as input errors."""

import importlib
import os
import time
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral
from typing import Any, Protocol

from strips_learn.errors import InputError, OutOfTime
from strips_learn.formats.scenes import Scene, coerce_scene
from strips_learn.utils.deadline import Deadline, poll_periodically

MAX_SUCCESSORS = 100_000
CALL_TIMEOUT_SECONDS = 60.0


class Simulator(Protocol):
    """A deterministic system whose states are immutable. docs/simulators.md lists the optional members."""

    def initial(self) -> Any: ...

    def successors(self, state: Any) -> Iterable[tuple[Any, Any]]:
        """Return (label, successor) pairs. Labels may repeat."""


class SimulatorError(InputError):
    """The simulator raised an exception or violated the protocol."""


def validate_seed(seed: object) -> int:
    """Return `seed`, which may be a numpy integer, as an int. None is the default seed 0."""
    if seed is None:
        return 0
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}")
    return int(seed)


def describe_exception(error: BaseException) -> str:
    """Return `error` as one line, with the innermost source location in user code."""
    internal_prefixes = ("<", *(os.path.dirname(file) + os.sep for file in (__file__, importlib.__file__)))
    all_frames = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in all_frames if not frame.filename.startswith(internal_prefixes)]
    location = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}{location}"


class CheckedSimulator:
    """Calls a simulator with error checking and defaults for its optional members."""

    def __init__(self, simulator: Simulator, name: str):
        for method in ("initial", "successors"):
            if not callable(getattr(simulator, method, None)):
                raise SimulatorError(f"not a simulator: it has no method {method}", name)
        self.simulator, self.name = simulator, name
        self.has_goals = hasattr(simulator, "is_goal")
        self.has_scenes = callable(getattr(simulator, "scene", None))
        self._key = getattr(simulator, "key", lambda state: state)
        self._call_started: float | None = None

    def call_method[Result](self, method: str, function: Callable[..., Result], *arguments: Any) -> Result:
        self._call_started = time.monotonic()
        try:
            return function(*arguments)
        except SimulatorError, MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise SimulatorError(f"{method} raised {describe_exception(error)}", self.name) from error
        finally:
            self._call_started = None

    def call_optional_method(self, method: str, state: Any, default: Any = False) -> Any:
        """Return the result of `method`, converted to the type of `default`, or `default` if it is absent."""
        function = getattr(self.simulator, method, None)
        return self.call_method(method, lambda: type(default)(function(state))) if function else default

    def get_initial_state(self) -> Any:
        return self.call_method("initial", self.simulator.initial)

    def get_key(self, state: Any) -> Hashable:
        key = self.call_method("key", self._key, state)
        try:
            hash(key)
        except TypeError as error:
            message = f"{error}; give it a method key that returns a hashable"
            raise SimulatorError(message, self.name) from None
        return key

    def get_scene(self, state: Any) -> Scene:
        def read_scene() -> Any:
            scene = self.simulator.scene(state)  # type: ignore[attr-defined]
            return list(scene) if isinstance(scene, Iterator) else scene

        value = self.call_method("scene", read_scene)
        try:
            return coerce_scene(value, self.name)
        except InputError as error:
            raise SimulatorError(str(error)) from None

    def get_moves(self, state: Any) -> dict[tuple[str, Hashable], Any]:
        """Return the successor for each distinct (label, successor key) pair."""
        pairs = self.call_method(
            "successors", lambda: [*islice(self.simulator.successors(state), MAX_SUCCESSORS + 1)]
        )
        if len(pairs) > MAX_SUCCESSORS:
            raise SimulatorError(f"successors never ends, or gives over {MAX_SUCCESSORS:,} states", self.name)
        moves = {}
        for pair in pairs:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                message = f"successors must give (label, state) pairs, not {pair!r:.60}"
                raise SimulatorError(message, self.name)
            moves[str(pair[0]), self.get_key(pair[1])] = pair[1]
        return moves

    @contextmanager
    def enforce_timeouts(self, deadline: Deadline, call_timeout_seconds: float) -> Iterator[None]:
        """Interrupt a simulator call that exceeds `deadline` or `call_timeout_seconds`."""

        def check_timeouts() -> None:
            if (started := self._call_started) is not None:
                deadline.check(f"waiting for {self.name}")
                if time.monotonic() - started > call_timeout_seconds:
                    raise OutOfTime(f"a call of {self.name} did not return in {call_timeout_seconds:g} s")

        with poll_periodically(check_timeouts):
            yield
