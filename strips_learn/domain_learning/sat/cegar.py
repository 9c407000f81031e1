"""Counterexample-guided abstraction refinement (CEGAR) for one space and fixed object counts."""

from collections.abc import Iterator, Sequence

from strips_learn.domain_learning.hypothesis_space import HypothesisSpace
from strips_learn.domain_learning.sat.learning_encoding import LearningEncoding
from strips_learn.domain_learning.sat.schema_encoding import PARAMETER_NAMES, TYPE_NAMES
from strips_learn.domain_learning.sat.training_graphs import TrainingGraphs
from strips_learn.model import Cost, Instance, Model
from strips_learn.solvers.sat_formula import FALSE, TRUE, Assignment, Formula
from strips_learn.utils.deadline import Deadline

type ObjectCounts = tuple[tuple[int, int], ...]
"""Pairs of a graph index and the maximum object count per type in that graph."""

UNLIMITED_CONFLICTS = 1 << 40


class CegarSolver:
    """With a `reference` model, the edges of its graphs keep their arguments and parameters their types."""

    def __init__(
        self,
        graphs: TrainingGraphs,
        space: HypothesisSpace,
        object_counts: ObjectCounts,
        seed: int,
        reference: Model | None = None,
    ):
        self.space, self.object_counts, self.reference = space, object_counts, reference
        self.schemas = graphs.get_schema_encoding(space, order_parameters=reference is None)
        self.formula = Formula(self.schemas.formula)
        self.goal_literal = self.formula.create_variable()
        """The assumption that a conjunction holds in exactly the goal nodes of each graph."""
        self._encodings = []
        for index, count in object_counts:
            graph = graphs.get_graph(index, space)
            encoding = LearningEncoding(self.formula, self.schemas, graph, count, seed, reference)
            self._encodings.append(encoding)
        self._refinement_order = sorted(self._encodings, key=lambda encoding: len(encoding.graph.nodes))
        self._refinement_order[0].expand_root()
        self._totalizers: dict[tuple[int, ...], list[int]] = {}
        self.assignment: Assignment = bool
        """The assignment from which the last model was decoded."""
        for schema in reference.domain.schemas if reference else ():
            variables, name_to_type = self.schemas.name_to_schema[schema.name], dict(schema.parameters)
            parameters = zip(PARAMETER_NAMES, variables.active_parameters, variables.types, strict=False)
            for name, active, types in parameters:
                required = [types[TYPE_NAMES.index(name_to_type[name])]] if name in name_to_type else []
                self.formula.add_clause(-active, *required)

    def solve(self, assumptions: Sequence[int], conflict_budget: int) -> Model | bool | None:
        """Return a model, False if there is none, or None if one SAT call exceeds `conflict_budget`."""
        goal_literal = self.goal_literal if self.goal_literal in assumptions else None
        while result := self.formula.solve(assumptions, conflict_budget):
            assignment = self.formula.get_assignment()
            domain = self.schemas.decode_domain(assignment)
            labels = {s.name: self.schemas.name_to_schema[s.name].label for s in domain.schemas}
            instances: dict[LearningEncoding, Instance] = {}
            for encoding in self._refinement_order:
                instance = encoding.refine(domain, labels, assignment, goal_literal, Deadline())
                if instance is None:
                    self._refinement_order.sort(key=lambda other: other is not encoding)
                    break
                instances[encoding] = instance
            else:
                self.assignment = assignment
                return Model(domain, tuple(instances[encoding] for encoding in self._encodings), labels)
        return result

    def encode_at_most(self, literals: tuple[int, ...], limit: int) -> int:
        """Return a literal that implies that at most `limit` of `literals` are true."""
        if limit < 0 or limit >= len(literals):
            return FALSE if limit < 0 else TRUE
        if len(self._totalizers.get(literals, ())) <= limit:
            self._totalizers[literals] = self.formula.encode_at_most(literals, limit)
        return self._totalizers[literals][limit]

    def minimize_cost(self, best: Model, fixed: list[int], budget: int) -> Iterator[tuple[Model, bool]]:
        """Yield models of lexicographically decreasing cost. The last flag says whether it is optimal."""
        fixed, is_optimal = list(fixed), True
        for component, literals in enumerate(self.schemas.get_cost_literals()):
            limits = self.formula.encode_at_most(literals, value := Cost.from_domain(best.domain)[component])
            while value:
                result = self.solve([*fixed, limits[value - 1]], budget)
                if not isinstance(result, Model):
                    is_optimal &= result is not None
                    break
                best, value = result, Cost.from_domain(result.domain)[component]
                yield best, False
            fixed.append(limits[value])
        yield best, is_optimal
