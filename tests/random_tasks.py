"""Random small tasks, and a naive reference implementation of their semantics."""

from itertools import product

from hypothesis import strategies as st

from strips_learn.model import Domain, Literal, Problem, Schema
from strips_learn.model.strips import bind_atom

HIERARCHIES = ({}, {"box": "object", "place": "object"}, {"box": "object", "crate": "box", "place": "object"})


def is_subtype(types, type_name, expected):
    return type_name in expected.split("|") or (
        type_name != "object" and is_subtype(types, types[type_name], expected)
    )


@st.composite
def generate_tasks(draw, either=True):
    """A well-typed domain and problem with at most 10 ground atoms. Any part may be empty."""
    rng = draw(st.randoms(use_true_random=True))
    types = rng.choice(HIERARCHIES)
    type_names = ["object", "object", *types]
    constants = {name: rng.choice(type_names) for name in ["home"][: rng.randint(0, 1)]}
    objects = {name: rng.choice(type_names) for name in ["a", "b-1", "c_2"][: rng.choice([0, 2, 2, 3])]}

    def list_atoms(terms, signatures):
        return [
            (name, *arguments)
            for name, signature in signatures.items()
            for arguments in product(
                *(
                    [term for term in terms if is_compatible(terms[term], type_name)]
                    for type_name in signature
                )
            )
        ]

    def is_compatible(type_name, expected):
        return all(is_subtype(types, option, expected) for option in type_name.split("|"))

    def sample_literals(pool, max_count, positive_probability):
        chosen = rng.sample(pool, min(len(pool), rng.randint(0, max_count)))
        return tuple(Literal(atom, rng.random() < positive_probability) for atom in chosen)

    predicates = {}
    for name in ["at", "lit", "near-by", "p4", "q"][: rng.choice([0, 3, 4, 5, 5, 5])]:
        predicates[name] = tuple(rng.choices(type_names, k=rng.choice([0, 1, 1, 2])))
        if len(list_atoms(constants | objects, predicates)) > 10:
            predicates[name] = ()
    schemas = []
    for name in ["go", "put--1", "put--2", "take"][: rng.choice([0, 2, 3, 4, 4, 4])]:
        options = type_names + ["box|place"] * (either and bool(types))
        parameters = {variable: rng.choice(options) for variable in ["?x", "?y", "?z"][: rng.randint(0, 3)]}
        terms = constants | parameters
        pool = list_atoms(terms, predicates)
        conditions = sample_literals(pool, 2, 0.7) + sample_literals(
            list_atoms(terms, {"=": ("object", "object")}), 1, 0.2
        )
        effects = tuple(dict.fromkeys(sample_literals(pool, 2, 0.8) + sample_literals(pool, 2, 0.2)))
        schemas.append(Schema(name, tuple(parameters.items()), conditions, effects))
    ground = list_atoms(constants | objects, predicates)
    init = frozenset(atom for atom in ground if rng.random() < 0.4)
    domain = Domain("drawn", predicates, tuple(schemas), types, constants)
    return domain, Problem("one", objects, init, sample_literals(ground, 4, 0.6))


def satisfies(state, literals, binding=None):
    ground = [(bind_atom(atom, binding or {}), positive) for atom, positive in literals]
    return all((atom[1] == atom[2] if atom[0] == "=" else atom in state) == sign for atom, sign in ground)


def compute_successors(domain, problem, state):
    """Return the successor under each applicable action. States include static atoms."""
    objects, result = {**domain.constants, **problem.objects}, {}
    for schema in domain.schemas:
        ranges = [
            [name for name in objects if is_subtype(domain.types, objects[name], type_name)]
            for _, type_name in schema.parameters
        ]
        for arguments in product(*ranges):
            binding = dict(zip(schema.variables, arguments, strict=True))
            if satisfies(state, schema.preconditions, binding):
                adds = {bind_atom(atom, binding) for atom, positive in schema.effects if positive}
                deletes = {bind_atom(atom, binding) for atom, positive in schema.effects if not positive}
                result[schema.name, *arguments] = state - deletes | adds
    return result


def compute_depths(domain, problem):
    """Return the distance from the initial state to each reachable state."""
    result, queue = {problem.init: 0}, [problem.init]
    for state in queue:
        for successor in compute_successors(domain, problem, state).values():
            if successor not in result:
                result[successor] = result[state] + 1
                queue.append(successor)
    return result
