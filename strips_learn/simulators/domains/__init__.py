"""The built-in domains: a PDDL file each, and a generator of solvable problems of any size."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from importlib import resources
from random import Random
from typing import Any

from strips_learn.errors import InputError
from strips_learn.formats.pddl import parse_domain
from strips_learn.model import Domain, Problem
from strips_learn.simulators.domains import classic, hard, varied

GENERATORS: dict[str, Callable[..., Problem]] = {
    "delivery": classic.generate_delivery,
    "blocks": classic.generate_blocks,
    "blocks-arm": classic.generate_blocks_arm,
    "gripper": classic.generate_gripper,
    "hanoi": classic.generate_hanoi,
    "grid": classic.generate_grid,
    "ferry": varied.generate_ferry,
    "lights": varied.generate_lights,
    "elevator": varied.generate_elevator,
    "counters": varied.generate_counters,
    "one-way": varied.generate_one_way,
    "harvest": varied.generate_harvest,
    "workflow": varied.generate_workflow,
    "painting": varied.generate_painting,
    "plugs": varied.generate_plugs,
    "pile": varied.generate_pile,
    "tour": varied.generate_tour,
    "logistics": hard.generate_logistics,
    "sokoban": hard.generate_sokoban,
    "keys": hard.generate_keys,
    "spanner": hard.generate_spanner,
    "visit-all": hard.generate_visit_all,
    "tiles": hard.generate_tiles,
}
MAX_SIZE = 2000
MAX_SIZE_PRODUCT = 10**8


def read_domain_text(name: str) -> str:
    _get_generator(name)
    return resources.files(__name__).joinpath(f"{name}.pddl").read_text(encoding="utf-8")


def load_builtin_domain(name: str) -> Domain:
    return parse_domain(read_domain_text(name), name)


def get_generator_parameters(name: str) -> dict[str, Any]:
    """Return the parameters of the generator `name`, with their defaults."""
    _, *sizes = inspect.signature(_get_generator(name)).parameters.values()
    return {size.name: size.default for size in sizes}


def generate_builtin_problem(name: str, /, *values: Any, seed: int = 0, **keywords: Any) -> Problem:
    """Return a problem of the domain `name`, named after its sizes and determined by `seed`."""
    defaults = get_generator_parameters(name)
    if len(values) > len(defaults) or keywords.keys() - list(defaults)[len(values) :]:
        raise InputError(f"takes {', '.join(defaults)} and seed, once each", name)
    sizes = defaults | dict(zip(defaults, values, strict=False)) | keywords
    product = 1
    for key, value in sizes.items():
        if isinstance(defaults[key], int):
            if type(value) is not int or not 1 <= value <= MAX_SIZE:
                raise InputError(f"{key} must be an integer from 1 to {MAX_SIZE}, not {value!r}", name)
            product *= value
    if product > MAX_SIZE_PRODUCT:
        raise InputError(f"the sizes multiply to more than the limit of {MAX_SIZE_PRODUCT:,}", name)
    if type(seed) is not int:
        raise InputError(f"seed must be an integer, not {seed!r}", name)
    problem = _get_generator(name)(Random(seed), **sizes)
    name_parts = [name, *(str(value) for value in sizes.values() if value != "towers")]
    if "rows" in sizes:
        name_parts[1:3] = [f"{name_parts[1]}x{name_parts[2]}"]
    return replace(problem, name="-".join(name_parts) + (f"-s{seed}" if seed else ""))


def _get_generator(name: str) -> Callable[..., Problem]:
    if name not in GENERATORS:
        raise InputError(f"no built-in domain is named {name!r}; there are {', '.join(GENERATORS)}")
    return GENERATORS[name]
