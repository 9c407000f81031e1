"""Loading of simulators by name, such as `delivery(2, 3, packages=2)` or `module:Maze(size=5)`."""

import ast
import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

lazy import gymnasium

from strips_learn.errors import InputError
from strips_learn.formats.graphs import SUFFIX_TO_MODULE, from_networkx, read_graph
from strips_learn.formats.names import generate_pddl_names
from strips_learn.model import StateGraph
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.simulators.model_simulators import PddlSimulator, create_graph_simulator
from strips_learn.simulators.protocol import Simulator, SimulatorError, describe_exception
lazy from strips_learn.simulators.environments import GymnasiumSimulator
lazy from strips_learn.simulators.minigrid import MiniGridSimulator

ADAPTER_OPTIONS = ("seed", "labels", "goal_reward", "actions")


def parse_value(text: str) -> Any:
    """Return `text` as a Python literal, "true" or "false" as a bool, and anything else unchanged."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
    except ValueError, SyntaxError, TypeError, RecursionError:
        return text


def _parse_argument(node: ast.expr, source: str) -> Any:
    """Apply `parse_value` to an argument in `source`, or to each item of a list or tuple."""
    if isinstance(node, ast.List | ast.Tuple):
        items = [_parse_argument(item, source) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    return parse_value(ast.get_source_segment(source, node) or "")


def parse_call(text: str) -> tuple[str, list[Any], dict[str, Any]]:
    """Split `name(value, key=value)`. Values are read by `parse_value`, and never run."""
    name, bracket, rest = text.strip().partition("(")
    source = f"f({rest}" if bracket else "f()"
    try:
        call = ast.parse(source, mode="eval").body
    except SyntaxError, ValueError, RecursionError:
        call = ast.Constant(None)
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise InputError("expected a name, and perhaps arguments as in name(1, size=2)", text)
    values = [_parse_argument(value, source) for value in call.args]
    keywords = {str(item.arg): _parse_argument(item.value, source) for item in call.keywords}
    return name.strip(), values, keywords


def is_graph_file(source: Any) -> bool:
    """Whether `source` names a graph file, unlike "package:object.json"."""
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() not in SUFFIX_TO_MODULE:
        return False
    return not re.fullmatch(r"[\w.]{2,}:[\w.]+", os.fspath(source))


def load_simulator(source: Any, arguments: Mapping[str, Any] | None = None) -> tuple[Simulator, str]:
    """Return a simulator and its short name, given a name, graph, environment or simulator."""
    if is_graph_file(source):
        source = read_graph(source)
    elif hasattr(source, "is_directed"):
        source = from_networkx(source)
    if isinstance(source, StateGraph):
        if arguments:
            raise InputError("a graph takes no arguments", source.name)
        return create_graph_simulator(source), source.name
    text = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    try:
        if text is None:
            return _instantiate_simulator(source, [], dict(arguments or {})), type(source).__name__.lower()
        return _load_by_name(text, arguments or {})
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise SimulatorError(f"cannot be loaded: {describe_exception(error)}", text) from error


def _load_by_name(text: str, arguments: Mapping[str, Any]) -> tuple[Simulator, str]:
    name, values, keywords = parse_call(text)
    keywords |= arguments
    if ":" not in name:
        with_arguments = bool(keywords.pop("arguments", False))
        problem = generate_builtin_problem(name, *values, **keywords)
        return PddlSimulator(load_builtin_domain(name), problem, with_arguments), problem.name
    package, _, identifier = name.partition(":")
    if package in ("gymnasium", "minigrid"):
        simulator = _make_environment(package, identifier, values, keywords)
    else:
        identifier = name.rpartition(":")[2]
        simulator = _instantiate_simulator(import_user_object(name), values, keywords)
    return simulator, generate_pddl_names([identifier], default_name="simulator")[identifier]


def _prepend_import_path(directory: Path) -> None:
    if (entry := str(directory.absolute())) not in sys.path:
        sys.path.insert(0, entry)


def import_user_module(module: str) -> Any:
    """Import a module, which may be in the current directory, or the file that `module` names."""
    path = Path(module)
    if path.suffix != ".py":
        _prepend_import_path(Path())
        return importlib.import_module(module)
    if not path.is_file():
        raise InputError("no such file", module)
    _prepend_import_path(path.parent)
    if path.stem.isidentifier():
        spec = importlib.util.find_spec(path.stem)
        if spec and spec.origin and Path(spec.origin).resolve() == path.resolve():
            return importlib.import_module(path.stem)
    # The stem names another module, such as a file of the same name in another directory.
    spec = importlib.util.spec_from_file_location(str(path.resolve()), path)
    assert spec and spec.loader
    sys.modules[spec.name] = imported = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(imported)
    return imported


def import_registry(package: str, identifier: str) -> str:
    """Import `package`, and the module if `identifier` is module:Id-v0. Return the environment's ID."""
    try:
        importlib.import_module(package)
    except ImportError:
        raise InputError(f"{package} is not installed; it comes with the extra [{package}]") from None
    module, _, environment_id = identifier.rpartition(":")
    if module:
        import_user_module(module)
    return environment_id


def import_user_object(name: str) -> Any:
    """Return the object that `name`, such as module:Class.member or file.py:factory, refers to."""
    module, _, identifier = name.rpartition(":")
    return reduce(getattr, identifier.split("."), import_user_module(module))


def _make_environment(
    package: str, identifier: str, values: list[Any], keywords: dict[str, Any]
) -> Simulator:
    environment_id = import_registry(package, identifier)
    if values:
        raise InputError("the arguments of a registered environment need names, as in size=5", identifier)
    options = {name: keywords.pop(name) for name in ADAPTER_OPTIONS if name in keywords}
    env = gymnasium.make(environment_id, **{"disable_env_checker": True} | keywords)
    return _adapt_environment(env, options)


def _is_environment(value: object) -> bool:
    return hasattr(value, "action_space") and not hasattr(value, "successors")


def _adapt_environment(env: Any, options: dict[str, Any]) -> Simulator:
    adapter = GymnasiumSimulator
    if any(base.__name__ == "MiniGridEnv" for base in type(env.unwrapped).__mro__):
        adapter = MiniGridSimulator
    accepted_names = list(inspect.signature(adapter).parameters)[1:]
    if unknown_names := sorted(options.keys() - accepted_names):
        raise InputError(f"this environment takes {', '.join(accepted_names)}, not {unknown_names[0]}")
    return adapter(env, **options)


def _call_factory(factory: Callable[..., Any], values: list[Any], keywords: dict[str, Any]) -> Any:
    """Call `factory`. If it builds an environment, the adapter gets the options that it does not declare."""
    declared_names: set[str] = set()
    with suppress(ValueError):  # compiled callables have no signature
        declared_names.update(inspect.signature(factory).parameters)
    options = {name: keywords[name] for name in ADAPTER_OPTIONS if name in keywords.keys() - declared_names}
    if hasattr(factory, "successors"):
        options = {}
    result = factory(*values, **{name: value for name, value in keywords.items() if name not in options})
    if _is_environment(result):
        return _adapt_environment(result, options | {"seed": keywords.get("seed", 0)})
    return factory(*values, **keywords) if options else result


def _instantiate_simulator(target: Any, values: list[Any], keywords: dict[str, Any]) -> Simulator:
    """Call a class or factory, and adapt an environment."""
    if isinstance(target, type) or (callable(target) and not hasattr(target, "successors")):
        return _call_factory(target, values, keywords)
    if _is_environment(target) and not values:
        return _adapt_environment(target, keywords)
    if values or keywords:
        raise InputError(f"this {type(target).__name__} is already built, and takes no arguments")
    return target
