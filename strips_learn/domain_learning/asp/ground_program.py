"""The ground program for one hypothesis space and object count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import perm
from typing import NamedTuple

from clingo import Control

from strips_learn.domain_learning.asp.answer_decoding import decode_model
from strips_learn.domain_learning.asp.facts import generate_graph_facts, generate_space_facts
from strips_learn.domain_learning.asp.program import AspProgram
from strips_learn.domain_learning.graph_preprocessing import find_inverse_labels
from strips_learn.domain_learning.hypothesis_space import HypothesisSpace
from strips_learn.domain_learning.ranking import ModelStructure, compute_description_length
from strips_learn.model import Cost, Model, StateGraph

INITIAL_CONFLICT_BUDGET = 1000
_GROUNDING_COST_IN_CONFLICTS = 400
_MAX_CACHED_RULES = 500_000


class Answer(NamedTuple):
    model: Model
    penalties: dict[int, int]
    """The objective value at each priority, highest priority first."""
    rank: tuple[int, ...]


@dataclass(eq=False)
class GroundProgram:
    """Effort is measured as conflicts times ground rules, so that the search is reproducible."""

    graphs: Sequence[StateGraph]
    program: AspProgram
    space: HypothesisSpace
    object_count: int

    def __post_init__(self) -> None:
        self._control: Control | None = None
        self.estimated_rule_count = sum(map(self._estimate_rule_count, self.graphs))
        self.effort, self.conflict_budget = 0, INITIAL_CONFLICT_BUDGET
        self.is_exhausted = False

    def _estimate_rule_count(self, graph: StateGraph) -> int:
        space, size = self.space, self.object_count
        nodes, edges = len(graph.nodes), len(graph.edges) + len(graph.unfollowed)
        arities = [predicate.arity for predicate in space.predicates]
        lifted = sum(perm(space.max_parameters, arity) * size**arity for arity in arities)
        schemas = space.max_schemas_per_label * (edges + nodes * len(graph.labels))
        state_rule_count = nodes**2 * sum(size**arity for arity in arities)
        return 3000 + schemas * (3 * lifted + 2 * size**space.max_parameters) + state_rule_count

    def _rank_model(self, model: Model) -> tuple[int, ...]:
        """Like `ranking.compute_rank`, but without the penalty for static predicates.

        These spaces allow enough effects to encode a small map in fluents, which that penalty would favour.
        """
        functions = [f"p{n}" for n, slot in enumerate(self.space.predicates, 1) if slot.is_functional]
        inverses = find_inverse_labels(self.graphs) if self.space.assumes_inverse_labels else {}
        inverse_schemas = [name for name, label in model.labels.items() if inverses.get(label, label) < label]
        structure = ModelStructure(functions, inverse_schemas=inverse_schemas)
        return (compute_description_length(model, structure), *Cost.from_domain(model.domain))

    def enumerate_answers(self, conflicts: int, incumbent: Answer | None) -> Iterator[Answer]:
        """Yield answers cheaper than `incumbent`. Set `is_exhausted` if search ends within `conflicts`."""
        control = self._control
        if control is None:
            space_facts = generate_space_facts(self.graphs, self.space, self.object_count)
            control = self.program.ground([*generate_graph_facts(self.graphs), *space_facts])
            self.effort += self.estimated_rule_count * _GROUNDING_COST_IN_CONFLICTS
        self._control = control if self.estimated_rule_count <= _MAX_CACHED_RULES else None
        settings = control.configuration.solve
        settings.solve_limit = str(min(conflicts, 2**31))  # type: ignore[union-attr]
        if incumbent:
            *higher, lowest = incumbent.penalties.values()
            settings.opt_mode = ",".join(map(str, ("opt", *higher, lowest - 1)))  # type: ignore[union-attr]
        with control.solve(yield_=True) as handle:
            for answer in handle:
                penalties = dict(zip(answer.priority, answer.cost, strict=True))
                model = decode_model(answer.symbols(shown=True), self.graphs)
                yield Answer(model, penalties, self._rank_model(model))
            self.is_exhausted = handle.get().exhausted
        self.effort += self.estimated_rule_count * int(control.statistics["solving"]["solvers"]["conflicts"])
