"""Building Gymnasium environments from names and factories."""

from typing import Any

lazy import gymnasium
lazy from minigrid.wrappers import FullyObsWrapper

from strips_learn.errors import InputError
from strips_learn.simulators.loading import import_registry, import_user_object, parse_call
from strips_learn.simulators.protocol import SimulatorError, describe_exception


def _create_by_name(text: str) -> Any:
    name, values, keywords = parse_call(text)
    package, separator, identifier = name.partition(":")
    if not separator:
        raise InputError("expected gymnasium:ID, minigrid:ID or module:factory", text)
    if package not in ("gymnasium", "minigrid"):
        target = import_user_object(name)
        return target(*values, **keywords) if callable(target) else target
    environment_id = import_registry(package, identifier)
    env = gymnasium.make(environment_id, *values, **keywords)
    return FullyObsWrapper(env) if package == "minigrid" else env


def load_environment(source: Any) -> Any:
    """Return an environment, given one, a factory of one, or a name as for `explore`.

    A name that starts with `minigrid:` adds MiniGrid's FullyObsWrapper.
    """
    env = source
    if isinstance(source, str):
        try:
            env = _create_by_name(source)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise SimulatorError(f"cannot be loaded: {describe_exception(error)}", source) from error
    elif callable(source):
        env = source()
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space", "observation_space")):
        raise InputError(f"expected a Gymnasium environment, not a value of type {type(env).__name__}")
    if type(env.action_space).__name__ != "Discrete":
        raise InputError(f"the actions must be Discrete, not {env.action_space}")
    return env


def get_action_range(env: Any) -> range:
    return range(int(env.action_space.start), int(env.action_space.start + env.action_space.n))


def call_environment(env: Any, method: str, *arguments: Any, **keywords: Any) -> Any:
    """Call `reset` or `step`, and convert the environment's exceptions to SimulatorError."""
    try:
        result = getattr(env, method)(*arguments, **keywords)
    except Exception as error:
        raise SimulatorError(f"the environment's {method} failed: {describe_exception(error)}") from error
    if not isinstance(result, tuple) or len(result) != (2 if method == "reset" else 5):
        raise SimulatorError(f"the environment's {method} does not return the tuple that Gymnasium defines")
    return result
