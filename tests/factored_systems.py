"""Small systems whose state variables are known, as opaque graphs with shuffled nodes."""

from itertools import product
from random import Random

import numpy as np

from strips_learn.factoring.families import Family
from strips_learn.factoring.quotients import ArrayGraph
from strips_learn.model import Edge, StateGraph

HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))


def explore_system(initial, generate_moves, seed=0, is_terminal=lambda state: False):
    """Return the graph of `generate_moves`, which yields (label, successor), and the state of each node."""
    states, edges = {initial: None}, set()
    queue = [initial]
    for state in queue:
        for label, successor in () if is_terminal(state) else generate_moves(state):
            if successor != state:
                edges.add((state, label, successor))
                if successor not in states:
                    states[successor] = None
                    queue.append(successor)
    Random(seed).shuffle(queue)
    nodes = {state: node for node, state in enumerate(queue)}
    graph = StateGraph(
        f"system-{len(queue)}",
        tuple(map(str, range(len(queue)))),
        tuple(sorted(Edge(nodes[source], label, nodes[target]) for source, label, target in edges)),
        nodes[initial],
        terminal=frozenset(node for state, node in nodes.items() if is_terminal(state)),
    )
    return graph, queue


def convert_graph(graph):
    return ArrayGraph.from_state_graph(graph, graph.labels)


def build_family(graph, states, *projections):
    """Return the family with one variable for each function of the state in `projections`."""
    variables = []
    for projection in projections:
        indices = {}
        variables.append(np.array([indices.setdefault(projection(state), len(indices)) for state in states]))
    return Family(convert_graph(graph), variables)


def explore_maze(size, walls=(), pits=(), seed=0):
    """An agent turns and steps forward. The state is its cell and heading, and a pit is a dead end."""
    cells = set(product(range(size), repeat=2)) - set(walls)

    def generate_moves(state):
        (x, y), heading = state
        yield "left", ((x, y), (heading + 1) % 4)
        yield "right", ((x, y), (heading - 1) % 4)
        if (cell := (x + HEADINGS[heading][0], y + HEADINGS[heading][1])) in cells:
            yield "forward", (cell, heading)

    return explore_system(((0, 0), 0), generate_moves, seed, lambda state: state[0] in pits)


def explore_survey(roads, sites, seed=0):
    """A probe charges at waypoint 0, and spends the charge on a photo of a site, even of a known one."""

    def generate_moves(state):
        waypoint, is_charged, photos = state
        for road in roads:
            if waypoint in road:
                yield "drive", (sum(road) - waypoint, is_charged, photos)
        if waypoint == 0:
            yield "charge", (waypoint, True, photos)
        for site, site_waypoint in enumerate(sites):
            if is_charged and site_waypoint == waypoint:
                yield "photograph", (waypoint, False, photos | {site})

    return explore_system((0, False, frozenset()), generate_moves, seed)


def explore_warehouse(width, height, walls=(), seed=0):
    """An agent pushes one crate. The state is the cell of the agent and that of the crate."""
    cells = set(product(range(width), range(height))) - set(walls)

    def generate_moves(state):
        (x, y), crate = state
        for dx, dy in HEADINGS:
            cell, beyond = (x + dx, y + dy), (x + 2 * dx, y + 2 * dy)
            if cell in cells and cell != crate:
                yield "move", (cell, crate)
            elif cell == crate and beyond in cells:
                yield "push", (cell, beyond)

    return explore_system(((0, 0), (1, 1)), generate_moves, seed)


def explore_tankers(waypoint_count, fires, seed=0):
    """Two tankers fill up at waypoint 0 of a path, and each tank puts out one fire."""

    def generate_moves(state):
        tankers, burning = state
        for index, (waypoint, is_full) in enumerate(tankers):
            options = [("drive", step, is_full, burning) for step in (waypoint - 1, waypoint + 1)]
            options += [("fill", 0, True, burning)] * (waypoint == 0)
            options += [("spray", waypoint, False, burning - {waypoint})] * (is_full and waypoint in burning)
            for label, step, is_filled, remaining in options:
                if 0 <= step < waypoint_count:
                    yield label, ((*tankers[:index], (step, is_filled), *tankers[index + 1 :]), remaining)

    return explore_system((((0, False), (0, False)), frozenset(fires)), generate_moves, seed)


def replace_item(items, index, item):
    return (*items[:index], item, *items[index + 1 :])


def explore_fleet(plane_count, city_count, level_count, seed=0):
    """A flight, even to the same city, uses one unit of fuel. The state is the planes and a passenger."""

    def generate_moves(state):
        planes, passenger = state
        for index, (city, fuel) in enumerate(planes):
            for target in range(city_count) if fuel else ():
                yield "fly", (replace_item(planes, index, (target, fuel - 1)), passenger)
            if fuel + 1 < level_count:
                yield "refuel", (replace_item(planes, index, (city, fuel + 1)), passenger)
            if passenger == ("city", city):
                yield "board", (planes, ("plane", index))
            if passenger == ("plane", index):
                yield "debark", (planes, ("city", city))

    return explore_system((((0, 0),) * plane_count, ("city", 0)), generate_moves, seed)


def explore_railway(train_count, tracks, seed=0):
    """No two trains are at one station. The state is the station of each train, and a passenger."""

    def generate_moves(state):
        trains, passenger = state
        for index, station in enumerate(trains):
            for track in tracks:
                if station in track and (target := sum(track) - station) not in trains:
                    yield "run", (replace_item(trains, index, target), passenger)
            if passenger == ("station", station):
                yield "board", (trains, ("train", index))
            if passenger == ("train", index):
                yield "alight", (trains, ("station", station))

    return explore_system((tuple(range(train_count)), ("station", 0)), generate_moves, seed)


def explore_workshop(part_count, machine_count, seed=0):
    """A machine holds one part, and machine 0 drills. The state is the machines and the drilled parts."""

    def generate_moves(state):
        machines, drilled = state
        for part, machine in enumerate(machines):
            if machine is None:
                for idle in set(range(machine_count)) - set(machines):
                    yield "mount", (replace_item(machines, part, idle), drilled)
            else:
                yield "unmount", (replace_item(machines, part, None), drilled)
            if machine == 0:
                yield "drill", (machines, drilled | {part})

    return explore_system(((None,) * part_count, frozenset()), generate_moves, seed)


def explore_corridor(cell_count, doors, seed=0):
    """A door before each cell in `doors` opens from both sides. The state is a cell and the open doors."""

    def generate_moves(state):
        cell, opened = state
        for label, target, door in (("east", cell + 1, cell + 1), ("west", cell - 1, cell)):
            if door in doors:
                yield "toggle", (cell, opened ^ {door})
            if 0 <= target < cell_count and (door not in doors or door in opened):
                yield label, (target, opened)

    return explore_system((0, frozenset()), generate_moves, seed)
