"""Problem generators for domains with many objects, negative preconditions or several static predicates."""

from itertools import permutations
from random import Random

from strips_learn.model import Atom, Problem
from strips_learn.simulators.domains.problem_builder import (
    Grid,
    build_atoms,
    build_chain_atoms,
    build_problem,
    generate_names,
    require_condition,
)


def generate_logistics(random: Random, cities: int = 2, places: int = 2, parcels: int = 1) -> Problem:
    """Each city has a truck and `places` places, the first an airport. Two cities or more share a plane."""
    is_valid_size = cities * places > 1 and cities * places**2 <= 10**6
    require_condition(is_valid_size, "logistics needs 2 places to 10^6 streets")
    towns = [generate_names(f"l{city}-", places) for city in range(1, cities + 1)]
    place, airports = [name for town in towns for name in town], [town[0] for town in towns]
    truck, plane = generate_names("truck", cities), generate_names("plane", cities > 1)
    parcel = generate_names("parcel", parcels)
    origins, destinations = zip(*(random.sample(place, 2) for _ in parcel), strict=True)
    init: list[Atom] = [("street", *pair) for town in towns for pair in permutations(town, 2)]
    init += build_atoms("has-runway", airports)
    init += build_atoms("stands-at", truck, airports) + build_atoms("stands-at", plane, airports)
    init += build_atoms("stored-at", parcel, origins)
    goal = build_atoms("stored-at", parcel, destinations)
    return build_problem(init, goal, place=place, parcel=parcel, truck=truck, plane=plane)


def generate_sokoban(random: Random, rows: int = 3, columns: int = 3, crates: int = 1) -> Problem:
    """An open room. The start is the best of several random sequences of pulls from a goal."""
    grid = Grid(rows, columns)
    require_condition(crates < len(grid.cells) > 1, "sokoban needs more cells than crates")

    def sample_layout() -> tuple[str, set[str], list[str]]:
        agent, *targets = random.sample(grid.cells, crates + 1)
        crate_cells = set(targets)
        for _ in range(4 * len(grid.cells)):
            if free := [cell for cell in grid.get_neighbors(agent) if cell not in crate_cells]:
                step = random.choice(free)
                neighbors = grid.get_neighbors(agent)
                for behind in crate_cells.intersection(neighbors, grid.get_neighbors(step, 2)):
                    crate_cells ^= {behind, agent}
                agent = step
        return agent, crate_cells, targets

    layouts = (sample_layout() for _ in range(1 + 400 // len(grid.cells)))
    agent, start, targets = max(layouts, key=lambda layout: len(layout[1].difference(layout[2])))
    init = grid.build_adjacency_atoms() + grid.build_adjacency_atoms("two-ahead", 2)
    init += [("agent-at", agent), *build_atoms("crate-at", start)]
    return build_problem(init, build_atoms("crate-at", targets), cell=grid.cells)


def generate_keys(random: Random, rows: int = 1, columns: int = 4, doors: int = 1) -> Problem:
    """Reach the last cell, which is a door. In reading order, each key lies before its door."""
    grid = Grid(rows, columns)
    require_condition(doors < len(grid.cells), "keys needs more cells than doors")
    last = len(grid.cells) - 1
    door_indices = [*sorted(random.sample(range(1, last), doors - 1)), last]
    key, door = generate_names("key", doors), [grid.cells[index] for index in door_indices]
    init = [*grid.build_adjacency_atoms(), ("agent-at", grid.cells[0]), ("hand-empty",)]
    init += build_atoms("shut", door) + build_atoms("opens", key, door)
    init += build_atoms("lies-at", key, (grid.cells[random.randrange(index)] for index in door_indices))
    return build_problem(init, [("agent-at", door[-1])], cell=grid.cells, key=key)


def generate_spanner(random: Random, spots: int = 3, spanners: int = 2, nuts: int = 2) -> Problem:
    require_condition(nuts <= spanners, "spanner needs a spanner for each nut")
    spot, nut = generate_names("spot", spots), generate_names("nut", nuts)
    tool = generate_names("spanner", spanners)
    init = [("agent-at", spot[0]), ("path-end", spot[-1]), *build_chain_atoms("leads-to", spot)]
    init += build_atoms("loose", nut) + build_atoms("intact", tool)
    init += build_atoms("lies-at", tool, random.choices(spot[:-1] or spot, k=spanners))
    return build_problem(init, build_atoms("tight", nut), spot=spot, spanner=tool, nut=nut)


def generate_visit_all(random: Random, rows: int = 2, columns: int = 3) -> Problem:
    grid = Grid(rows, columns)
    start = random.choice(grid.cells)
    init = [*grid.build_adjacency_atoms(), ("agent-at", start), ("marked", start)]
    return build_problem(init, build_atoms("marked", grid.cells), cell=grid.cells)


def generate_tiles(random: Random, rows: int = 2, columns: int = 3) -> Problem:
    """The start is a random walk away from the tiles in order."""
    grid = Grid(rows, columns)
    require_condition(len(grid.cells) > 1, "tiles needs at least 2 cells")
    tile = generate_names("t", len(grid.cells) - 1)
    cell_to_tile, gap = dict(zip(grid.cells, tile, strict=False)), grid.cells[-1]
    for _ in range(20 * len(grid.cells) + 1):  # odd, so that the gap ends elsewhere
        source = random.choice(grid.get_neighbors(gap))
        cell_to_tile[gap], gap = cell_to_tile.pop(source), source
    init = [*grid.build_adjacency_atoms(), ("gap", gap)]
    init += build_atoms("covers", cell_to_tile.values(), cell_to_tile)
    return build_problem(init, build_atoms("covers", tile, grid.cells), cell=grid.cells, tile=tile)
