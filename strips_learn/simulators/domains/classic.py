"""Problem generators for the domains of the papers."""

from random import Random

from strips_learn.errors import InputError
from strips_learn.model import Atom, Problem
from strips_learn.simulators.domains.problem_builder import (
    Grid,
    build_atoms,
    build_chain_atoms,
    build_problem,
    generate_names,
    require_condition,
)


def generate_delivery(random: Random, rows: int = 1, columns: int = 3, packages: int = 2) -> Problem:
    """Bring every package to one cell."""
    grid, names = Grid(rows, columns), generate_names("p", packages)
    target = random.choice(grid.cells)
    origins = [cell for cell in grid.cells if cell != target] or [target]
    init = [*grid.build_adjacency_atoms(), ("agent-at", random.choice(grid.cells)), ("hand-empty",)]
    init += build_atoms("at", names, random.choices(origins, k=packages))
    return build_problem(init, build_atoms("at", names, [target] * packages), cell=grid.cells, package=names)


def generate_blocks(random: Random, blocks: int = 4, goal: str = "towers") -> Problem:
    """Build other "towers" or a single "tower", or "clear" the block that lies deepest."""
    return _generate_blocks_world(random, blocks, goal, [])


def generate_blocks_arm(random: Random, blocks: int = 4, goal: str = "towers") -> Problem:
    return _generate_blocks_world(random, blocks, goal, [("arm-empty",)])


def _generate_blocks_world(random: Random, count: int, goal: str, arm: list[Atom]) -> Problem:
    if goal not in ("towers", "tower", "clear"):
        raise InputError(f"goal must be towers, tower or clear, not {goal!r}")
    names = generate_names("b", count)

    def sample_towers(new_tower_probability: float) -> list[list[str]]:
        """Return towers listed from the top. The first has at least two blocks, if there are two."""
        towers: list[list[str]] = [[]]
        for name in random.sample(names, count):
            if len(towers[0]) > 1 and random.random() < new_tower_probability:
                towers.append([])
            towers[-1].append(name)
        return towers

    def build_position_atoms(towers: list[list[str]]) -> list[Atom]:
        return [
            atom for tower in towers for atom in (*build_chain_atoms("on", tower), ("on-table", tower[-1]))
        ]

    start = sample_towers(0.3)
    goal_atoms = build_position_atoms(start)
    if goal == "clear":
        goal_atoms = [("clear", max(start, key=len)[-1])]
    while count > 1 and set(goal_atoms) == set(build_position_atoms(start)):
        goal_atoms = build_position_atoms(sample_towers(0.3 if goal == "towers" else 0))
    init = [*build_position_atoms(start), *(("clear", tower[0]) for tower in start), *arm]
    return build_problem(init, goal_atoms, block=names)


def generate_gripper(random: Random, balls: int = 2, hands: int = 2, rooms: int = 2) -> Problem:
    """Bring every ball from the first room to the last."""
    ball, hand = generate_names("ball", balls), generate_names("hand", hands)
    room = generate_names("room", rooms)
    init = [("robot-in", room[0]), *build_atoms("idle", hand)]
    init += build_atoms("lies-in", ball, [room[0]] * balls)
    goal = build_atoms("lies-in", ball, [room[-1]] * balls)
    return build_problem(init, goal, room=room, ball=ball, hand=hand)


def generate_hanoi(random: Random, pegs: int = 3, discs: int = 3) -> Problem:
    """Move the tower from the first peg to the last."""
    require_condition(pegs >= 3, "hanoi needs at least 3 pegs")
    peg, disc = generate_names("peg", pegs), generate_names("d", discs)
    init = [*build_chain_atoms("on", [*disc, peg[0]]), *build_atoms("top", [disc[0], *peg[1:]])]
    for index, small in enumerate(disc, 1):
        init += (("fits-on", small, large) for large in (*disc[index:], *peg))
    return build_problem(init, build_chain_atoms("on", [*disc, peg[-1]]), disc=disc, peg=peg)


def generate_grid(random: Random, rows: int = 3, columns: int = 4) -> Problem:
    """Walk to the opposite corner."""
    column, row = generate_names("x", columns), generate_names("y", rows)
    init = build_chain_atoms("left-of", column) + build_chain_atoms("below", row)
    init += [("in-column", column[0]), ("in-row", row[0])]
    return build_problem(init, [("in-column", column[-1]), ("in-row", row[-1])], column=column, row=row)
