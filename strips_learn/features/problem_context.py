"""The objects, atoms, types and goal of a problem, as input to feature evaluation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from strips_learn.errors import InputError
from strips_learn.features.syntax import PRIMITIVE_CONSTRUCTORS
from strips_learn.model import Atom, Domain, Problem
from strips_learn.model.expression import Expression
from strips_learn.model.strips import split_type
from strips_learn.model.type_hierarchy import list_supertypes


class Vocabulary:
    """The predicates that features may name: the domain's, one for each type, and two for goals.

    The goal `(p a)` is the static atom `(p_g a)`, and the goal `(not (p a))` is `(p_ng a)`. A name that
    the domain already uses gets "_" appended.
    """

    def __init__(self, domain: Domain):
        self.domain = domain
        self.arities = {name: len(types) for name, types in domain.predicates.items()}
        self.types = {name: self._declare_predicate(name, 1) for name in [*domain.types, "object"]}
        self.goals = {
            (name, positive): self._declare_predicate(name + suffix, len(types))
            for positive, suffix in ((True, "_g"), (False, "_ng"))
            for name, types in domain.predicates.items()
        }

    def _declare_predicate(self, name: str, arity: int) -> str:
        while name in self.arities:
            name += "_"
        self.arities[name] = arity
        return name

    def get_type_predicates(self, type_name: str) -> set[str]:
        """Return the predicates that hold of an object of type `type_name`."""
        names = {name for member in split_type(type_name) for name in list_supertypes(self.domain, member)}
        return {self.types[name] for name in names if name in self.types}

    def check_features(self, features: Iterable[Expression], source: str | None = None) -> None:
        """Raise InputError if `features` name an undeclared predicate, position or constant."""
        for part in (part for feature in features for part in feature.walk()):
            if part.constructor == "c_one_of" and part.arguments[0] not in self.domain.constants:
                raise InputError(
                    f"{part}: domain {self.domain.name} has no constant {part.arguments[0]}", source
                )
            if part.constructor not in PRIMITIVE_CONSTRUCTORS:
                continue
            name, *positions = part.arguments
            if name not in self.arities:
                raise InputError(f"{part}: domain {self.domain.name} has no predicate or type {name}", source)
            if max(positions, default=-1) >= self.arities[name] or (not positions and self.arities[name]):
                raise InputError(f"{part}: {name} has arity {self.arities[name]}", source)


@dataclass(frozen=True, eq=False)
class ProblemContext:
    """A problem's objects and atoms. Bit i of a state is the truth value of `atoms[i]`."""

    objects: Sequence[str]
    static: Iterable[Atom]
    atoms: Sequence[Atom]

    @classmethod
    def from_problem(cls, vocabulary: Vocabulary, problem: Problem, atoms: Sequence[Atom]) -> ProblemContext:
        """Build a context in which the initial atoms of `problem` outside `atoms` are static."""
        objects = {**vocabulary.domain.constants, **problem.objects}
        names = {type_name: vocabulary.get_type_predicates(type_name) for type_name in set(objects.values())}
        static = set(problem.init).difference(atoms)
        static.update(
            (name, object_name) for object_name, type_name in objects.items() for name in names[type_name]
        )
        static.update(
            (vocabulary.goals[atom[0], positive], *atom[1:])
            for atom, positive in problem.goal
            if atom[0] != "="
        )
        # No feature can name these atoms, but problems that differ in them are not isomorphic.
        static.update((f"cost {term[0]}", *term[1:]) for term in problem.defined_costs or ())
        return cls(tuple(objects), static, atoms)

    @cached_property
    def object_to_index(self) -> Mapping[str, int]:
        return {name: index for index, name in enumerate(self.objects)}

    @cached_property
    def predicate_to_atoms(self) -> Mapping[str, list[tuple[int | None, Atom]]]:
        """The atoms of each predicate, each with its bit, or None if it is static."""
        groups: dict[str, list[tuple[int | None, Atom]]] = {}
        for atom in self.static:
            groups.setdefault(atom[0], []).append((None, atom))
        for bit, atom in enumerate(self.atoms):
            groups.setdefault(atom[0], []).append((bit, atom))
        return groups

    def get_primitive_entries(self, primitive: Expression) -> list[tuple[int | None, int, int]]:
        """Return the bit, source object and target object of each atom that `primitive` reads.

        An object is 0 if `primitive` has no such position.
        """
        name, indices = primitive.arguments[0], self.object_to_index
        if primitive.constructor == "c_one_of":
            return [(None, indices[name], 0)] if name in indices else []
        get_pair = self.build_pair_getter(primitive)
        return [(bit, *get_pair(atom)) for bit, atom in self.predicate_to_atoms.get(name, ())]

    def build_pair_getter(self, primitive: Expression) -> Callable[[Atom], tuple[int, int]]:
        """Return a function from an atom to its source and target object under `primitive`."""
        indices = self.object_to_index
        first, second = (*(position + 1 for position in primitive.arguments[1:]), 0, 0)[:2]
        return lambda atom: (first and indices[atom[first]], second and indices[atom[second]])
