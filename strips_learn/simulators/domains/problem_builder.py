"""Helpers of the problem generators."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product

from strips_learn.errors import InputError
from strips_learn.model import Atom, Literal, Problem

MAX_CELLS = 250_000


def build_problem(init: Iterable[Atom], goal: Iterable[Atom | Literal], **objects: Iterable[str]) -> Problem:
    """Return a problem whose `objects` map each type name to its objects."""
    types = {name: type_name for type_name, names in objects.items() for name in names}
    literals = (part if isinstance(part, Literal) else Literal(part) for part in goal)
    return Problem("problem", types, frozenset(init), tuple(literals))


def require_condition(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def generate_names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def build_atoms(predicate: str, *columns: Iterable[str]) -> list[Atom]:
    """Return an atom of `predicate` for each row of `columns`."""
    return [(predicate, *row) for row in zip(*columns, strict=False)]


def build_negative_literals(predicate: str, names: Iterable[str]) -> list[Literal]:
    return [Literal(atom, False) for atom in build_atoms(predicate, names)]


def build_chain_atoms(predicate: str, names: Sequence[str]) -> list[Atom]:
    return [(predicate, *pair) for pair in pairwise(names)]


class Grid:
    """Cells named by row and column."""

    def __init__(self, rows: int, columns: int):
        require_condition(rows * columns <= MAX_CELLS, f"a grid has at most {MAX_CELLS:,} cells")
        coordinates = product(range(1, rows + 1), range(1, columns + 1))
        self.cell_to_coordinates = {f"c{row}-{column}": (row, column) for row, column in coordinates}
        self.cells = list(self.cell_to_coordinates)

    def get_neighbors(self, cell: str, distance: int = 1) -> list[str]:
        """Return the cells at `distance` steps from `cell` in a straight line."""
        row, column = self.cell_to_coordinates[cell]
        steps = ((-distance, 0), (0, -distance), (0, distance), (distance, 0))
        candidates = (f"c{row + down}-{column + right}" for down, right in steps)
        return [neighbor for neighbor in candidates if neighbor in self.cell_to_coordinates]

    def build_adjacency_atoms(self, predicate: str = "adjacent", distance: int = 1) -> list[Atom]:
        return [(predicate, cell, end) for cell in self.cells for end in self.get_neighbors(cell, distance)]
