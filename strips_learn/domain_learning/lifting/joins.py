"""Vectorized joins: the bindings that satisfy lifted literals, in many states at once."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from strips_learn.domain_learning.lifting.step_table import UNBOUND, LiftedLiteral, StepTable

BATCH_ROWS = 1 << 17


class Bindings(NamedTuple):
    """Rows of terms. Each extends the input row `origins[i]` and is evaluated at `nodes[i]`."""

    origins: np.ndarray
    nodes: np.ndarray
    terms: np.ndarray

    @classmethod
    def create(cls, nodes: np.ndarray, terms: np.ndarray, width: int) -> Bindings:
        """Return one row for each of `nodes`, with `terms` padded to `width` by unbound columns."""
        padded = np.full((len(nodes), width), UNBOUND)
        padded[:, : terms.shape[-1]] = terms
        return cls(np.arange(len(nodes)), nodes, padded)

    @classmethod
    def concatenate_rows(cls, parts: Sequence[Bindings]) -> Bindings:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select_rows(self, rows: np.ndarray | slice) -> Bindings:
        return Bindings(self.origins[rows], self.nodes[rows], self.terms[rows])

    def select_first_rows(self) -> Bindings:
        """Return the first row of each origin."""
        return self.select_rows(np.unique(self.origins, return_index=True)[1])


class _Level(NamedTuple):
    column: int | None
    literals: list[LiftedLiteral]
    """Those whose last unbound term is `column`."""


class Join:
    """Binds `columns`, which have `types`, so that all `literals` and all but one of `soft` hold."""

    def __init__(
        self,
        table: StepTable,
        types: Sequence[str],
        columns: Sequence[int],
        literals: Sequence[LiftedLiteral],
        soft: Sequence[LiftedLiteral] = (),
    ):
        self._table, self._types = table, types
        self._soft = set(soft)
        self._levels = self._order_columns(set(columns), [*literals, *soft])

    def _order_columns(self, unbound: set[int], literals: list[LiftedLiteral]) -> list[_Level]:
        """Greedily bind the column that is estimated to multiply the rows least."""
        table = self._table
        pending = [(literal, unbound.intersection(literal.indices)) for literal in literals]
        levels = [_Level(None, [literal for literal, missing in pending if not missing])]
        object_counts = {column: table.get_type_mask(self._types[column])[:16].sum() for column in unbound}

        def estimate_fan_out(column: int) -> float:
            # A literal that lacks two columns counts a little, since this column makes it selective.
            return object_counts[column] * prod(
                table.densities[literal.predicate] ** (1 if len(missing) == 1 else 0.1)
                for literal, missing in pending
                if column in missing and literal.positive and literal not in self._soft
            )

        while unbound:
            column = min(sorted(unbound), key=estimate_fan_out)
            levels.append(_Level(column, [literal for literal, missing in pending if missing == {column}]))
            unbound.remove(column)
            for _, missing in pending:
                missing.discard(column)
        return levels

    def _list_objects(
        self, rows: Bindings, column: int, literal: LiftedLiteral | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs of a row index and an object for the unbound `column` that satisfy `literal`."""
        table = self._table
        mask = table.get_type_mask(self._types[column])[table.node_to_trajectory[rows.nodes]]
        if literal is None:
            return np.nonzero(mask)
        # A key is linear in each argument, so no row is copied before it is known to match.
        objects = np.flatnonzero(mask.any(axis=0))
        stride = sum(
            table.size**power for power, index in enumerate(literal.indices[::-1]) if index == column
        )
        keys = table.compute_keys(rows.nodes, rows.terms, [literal]) + (objects - UNBOUND) * stride
        parents, positions = np.nonzero(table.look_up_keys(rows.nodes, keys) & mask[:, objects])
        return parents, objects[positions]

    def _apply_level(
        self, level: _Level, rows: Bindings, violations: np.ndarray
    ) -> tuple[Bindings, np.ndarray]:
        table = self._table
        table.deadline.check("joining preconditions")
        hard = [literal for literal in level.literals if literal not in self._soft]
        soft = [literal for literal in level.literals if literal in self._soft]
        if level.column is not None:
            positives = [literal for literal in hard if literal.positive and literal.predicate != "="]
            selective = min(positives, key=lambda literal: table.densities[literal.predicate], default=None)
            parents, objects = self._list_objects(rows, level.column, selective)
            rows, violations = rows.select_rows(parents), violations[parents]
            rows.terms[:, level.column] = objects
            hard = [literal for literal in hard if literal != selective]
        if hard:
            kept = np.flatnonzero(table.evaluate_literals(rows.nodes, rows.terms, hard).all(axis=1))
            rows, violations = rows.select_rows(kept), violations[kept]
        if soft:
            violations = violations + (~table.evaluate_literals(rows.nodes, rows.terms, soft)).sum(axis=1)
            kept = np.flatnonzero(violations <= 1)
            rows, violations = rows.select_rows(kept), violations[kept]
        return rows, violations

    def generate_batches(self, rows: Bindings) -> Iterator[Bindings]:
        """Yield all extensions of `rows`, in their order, in batches of bounded size. Some may be empty."""

        def extend_rows(depth: int, rows: Bindings, violations: np.ndarray) -> Iterator[Bindings]:
            if depth == len(self._levels) or not len(violations):
                yield rows
                return
            batch_size = max(1, BATCH_ROWS // (self._table.size if depth else 4))
            for start in range(0, len(violations), batch_size):
                part = slice(start, start + batch_size)
                extended = self._apply_level(self._levels[depth], rows.select_rows(part), violations[part])
                yield from extend_rows(depth + 1, *extended)

        return extend_rows(0, rows, np.zeros(len(rows.nodes), int))

    def find_all(self, rows: Bindings) -> Bindings:
        return Bindings.concatenate_rows(list(self.generate_batches(rows)))

    def find_first(self, rows: Bindings) -> Bindings:
        """Return one extension of each origin that has any."""
        batches = [batch.select_first_rows() for batch in self.generate_batches(rows)]
        return Bindings.concatenate_rows(batches).select_first_rows()

    def sample_rows(self, rows: Bindings, max_rows: int) -> tuple[Bindings, float]:
        """Return a uniform sample of the extensions, and the probability that it includes a given one.

        Rows are dropped at random wherever a level would otherwise evaluate more than `max_rows`.
        """
        table, generator = self._table, np.random.default_rng(0)
        violations, probability = np.zeros(len(rows.nodes), int), 1.0
        for level in self._levels:
            if level.column is not None:
                counts = table.get_type_mask(self._types[level.column])[table.node_to_trajectory[rows.nodes]]
                if (count := np.count_nonzero(counts)) > max_rows:
                    kept_count = max(1, len(violations) * max_rows // count)
                    kept = np.sort(generator.choice(len(violations), kept_count, replace=False))
                    probability *= kept_count / len(violations)
                    rows, violations = rows.select_rows(kept), violations[kept]
            rows, violations = self._apply_level(level, rows, violations)
        return rows, probability
