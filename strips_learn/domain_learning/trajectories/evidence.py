"""Evidence for a precondition, by the size principle.

Suppose that each applicable ground action of a schema is taken at one rate. If a literal holds for a share q
of the actions that are applicable without it, then it holds in n observed steps by accident with probability
q^n. Its evidence is -n log q.
"""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from strips_learn.domain_learning.lifting.effects import check_state_changes
from strips_learn.domain_learning.lifting.groups import StepGroup
from strips_learn.domain_learning.lifting.joins import Bindings, Join
from strips_learn.domain_learning.lifting.step_table import LiftedLiteral, StepTable
from strips_learn.domain_learning.trajectories.config import TrajectoryConfig


def select_sample(items: np.ndarray, max_count: int) -> np.ndarray:
    """Return a seeded random subset of `items`, in their order."""
    if len(items) <= max_count:
        return items
    return items[np.sort(np.random.default_rng(0).choice(len(items), max_count, replace=False))]


class ActionSampler:
    """Samples the state-changing ground actions that a hypothesis allows in the observed states."""

    def __init__(self, table: StepTable, config: TrajectoryConfig):
        self.table, self.config = table, config
        self.has_negation = False
        """Whether the domain is known to have negative preconditions."""
        self.nodes = select_sample(np.unique(table.sources), config.sample_states)
        targets = table.targets[table.change_counts > 0]
        self._revisit_share = 1 - len(np.unique(targets)) / len(targets)
        self._samples: dict[Hashable, tuple[Bindings, float]] = {}

    def discount_steps(self, step_count: float) -> float:
        """Return the number of independent observations that `step_count` steps of one agent amount to."""
        scale = self.config.independent_steps + self.config.exploration_steps * self._revisit_share**2
        return 2 * scale * (math.sqrt(1 + step_count / scale) - 1)

    def sample_actions(
        self, group: StepGroup, literals: Sequence[LiftedLiteral], soft: Sequence[LiftedLiteral] = ()
    ) -> tuple[Bindings, float]:
        """Return rows that satisfy `literals` and all but one of `soft`, and the sampling probability.

        An origin is a state with a binding of the core columns of `group`. It has a row for each binding of
        the other columns, which only preconditions have.
        """
        key = group.types, group.core_width, group.effects, frozenset(literals), frozenset(soft)
        if key not in self._samples:
            self._samples[key] = self._compute_sample(group, literals, soft)
        return self._samples[key]

    def _compute_sample(
        self, group: StepGroup, literals: Sequence[LiftedLiteral], soft: Sequence[LiftedLiteral]
    ) -> tuple[Bindings, float]:
        table, core_width = self.table, group.core_width
        core_literals, core_soft = (
            [literal for literal in part if max(literal.indices, default=-1) < core_width]
            for part in (literals, soft)
        )
        columns = range(table.constant_count, core_width)
        rows, probability = Join(table, group.types, columns, core_literals, core_soft).sample_rows(
            Bindings.create(self.nodes, np.arange(table.constant_count), group.width), self.config.join_rows
        )
        indices = select_sample(np.arange(len(rows.nodes)), self.config.join_rows // 8)
        probability *= (len(indices) + 1) / (len(rows.nodes) + 1)
        rows = rows.select_rows(indices)
        rows = rows.select_rows(check_state_changes(table, rows.nodes, rows.terms, group.effects))
        rows = rows._replace(origins=np.arange(len(rows.nodes)))
        if core_width < group.width:
            join = Join(table, group.types, range(core_width, group.width), literals, soft)
            rows = join.find_all(rows)
        return rows, probability


def count_origins(origins: np.ndarray, holds: np.ndarray) -> np.ndarray:
    """Return, for each column of `holds`, the number of sorted `origins` that have a true row."""
    starts = np.flatnonzero(np.diff(origins, prepend=-1))
    if len(starts) < len(origins):
        holds = np.logical_or.reduceat(holds, starts)
    return holds.sum(axis=0)


def compute_evidence(step_count: float, count_without: np.ndarray, count_with: np.ndarray) -> np.ndarray:
    """Return the evidence for a condition, given the sampled numbers of applicable actions."""
    return step_count * np.log((count_without + 1) / (count_with + 1))


def compute_negative_cost(sampler: ActionSampler, group: StepGroup, literal: LiftedLiteral) -> float:
    """Return the evidence that a negative literal or an equality needs."""
    table, config = sampler.table, sampler.config
    if literal.predicate == "=" and not literal.positive:
        return config.inequality_cost
    if literal._replace(positive=True) in group.effects:
        if literal.predicate not in table.deleted:
            return config.repetition_cost
        # An invariant needs it: a flag alternates, and an exchange conserves the number of atoms.
        if not literal.indices or any(
            e.predicate == literal.predicate and not e.positive for e in group.effects
        ):
            return 0.0
        return config.known_toggle_cost if sampler.has_negation else config.toggle_cost
    if not sampler.has_negation:
        return config.negative_cost
    atom_count = 1 if literal.predicate == "=" else len(table.list_atoms(group.types, [literal.predicate]))
    return math.log(atom_count) + (config.known_negative_cost if literal.indices[1:] else config.fluent_cost)


def select_negatives(
    sampler: ActionSampler,
    group: StepGroup,
    weight: float,
    chosen: Sequence[LiftedLiteral],
    candidates: Sequence[LiftedLiteral],
) -> tuple[list[LiftedLiteral], bool, float]:
    """Add negative literals and equalities among `candidates` to `chosen`, by forward selection.

    Return them, whether a negative literal has strong evidence, and the estimated number of allowed actions.
    """
    table, config = sampler.table, sampler.config
    options = [
        literal
        for literal in candidates
        if literal not in chosen and (not literal.positive or literal.predicate == "=")
    ]
    rows, probability = sampler.sample_actions(group, chosen)
    origins, holds = rows.origins, table.evaluate_literals(rows.nodes, rows.terms, options)
    costs = np.array([compute_negative_cost(sampler, group, option) for option in options])
    selected: list[LiftedLiteral] = []
    has_negation = False
    while True:
        action_count = len(np.unique(origins))
        evidence = compute_evidence(weight, action_count, count_origins(origins, holds))
        if not options or evidence[best := int((evidence - costs).argmax())] <= costs[best]:
            return selected, has_negation, (action_count + 1) / probability
        selected.append(options[best])
        has_negation |= options[best].predicate != "=" and bool(
            evidence[best] > (config.negative_cost if costs[best] else config.fluent_cost)
        )
        origins, holds = origins[holds[:, best]], holds[holds[:, best]]
