"""Problem generators for small domains that vary in reversibility, symmetry and static structure."""

from random import Random

from strips_learn.model import Problem
from strips_learn.simulators.domains.problem_builder import (
    Grid,
    build_atoms,
    build_chain_atoms,
    build_negative_literals,
    build_problem,
    generate_names,
    require_condition,
)


def _sample_trips(random: Random, places: list[str], count: int) -> tuple[list[str], list[str]]:
    """Return `count` origins, and a different destination for each."""
    require_condition(len(places) > 1, "a trip needs at least 2 places")
    pairs = [random.sample(places, 2) for _ in range(count)]
    return [origin for origin, _ in pairs], [destination for _, destination in pairs]


def generate_ferry(random: Random, ports: int = 3, cars: int = 2) -> Problem:
    port, car = generate_names("port", ports), generate_names("car", cars)
    origins, destinations = _sample_trips(random, port, cars)
    init = [("moored", port[0]), ("deck-free",), *build_atoms("parked", car, origins)]
    return build_problem(init, build_atoms("parked", car, destinations), port=port, car=car)


def generate_lights(random: Random, rows: int = 1, columns: int = 3) -> Problem:
    grid = Grid(rows, columns)
    init = [*grid.build_adjacency_atoms(), ("agent-at", grid.cells[0])]
    return build_problem(init, build_atoms("lit", grid.cells), cell=grid.cells)


def generate_elevator(random: Random, floors: int = 3, riders: int = 2) -> Problem:
    floor, rider = generate_names("f", floors), generate_names("rider", riders)
    origins, destinations = _sample_trips(random, floor, riders)
    init = [("cabin-at", floor[0]), *build_chain_atoms("below", floor)]
    init += build_atoms("waiting", rider, origins) + build_atoms("bound-for", rider, destinations)
    return build_problem(init, build_atoms("arrived", rider), floor=floor, rider=rider)


def generate_counters(random: Random, counters: int = 2, levels: int = 4) -> Problem:
    counter, level = generate_names("counter", counters), generate_names("n", levels)
    init = build_chain_atoms("next", level) + build_atoms("shows", counter, [level[0]] * counters)
    goal = build_atoms("shows", counter, [level[-1]] * counters)
    return build_problem(init, goal, counter=counter, level=level)


def generate_one_way(random: Random, junctions: int = 6, cars: int = 2) -> Problem:
    """A ring road with random shortcuts."""
    require_condition(
        cars < junctions >= 4, "one-way needs at least 4 junctions, and more junctions than cars"
    )
    junction = generate_names("j", junctions)
    roads = set(build_chain_atoms("road", [*junction, junction[0]]))
    while len(roads) < junctions + junctions // 3:
        start, end = random.sample(junction, 2)
        if ("road", end, start) not in roads:
            roads.add(("road", start, end))
    init = [*roads, *build_atoms("occupied", junction[:cars])]
    return build_problem(init, build_atoms("occupied", junction[-cars:]), junction=junction)


def generate_harvest(random: Random, rows: int = 2, columns: int = 3, crops: int = 2) -> Problem:
    grid = Grid(rows, columns)
    require_condition(crops <= len(grid.cells), "harvest needs a cell for each crop")
    ripe = random.sample(grid.cells, crops)
    init = [*grid.build_adjacency_atoms(), ("agent-at", grid.cells[0]), *build_atoms("ripe", ripe)]
    return build_problem(init, build_negative_literals("ripe", ripe), cell=grid.cells)


def generate_workflow(random: Random, jobs: int = 5) -> Problem:
    """The jobs form a random tree below one that is done."""
    job = ["setup", *generate_names("job", jobs)]
    prerequisites = [random.choice(job[:index]) for index in range(1, jobs + 1)]
    init = [("done", "setup"), ("worker-free",), *build_atoms("pending", job[1:])]
    init += build_atoms("waits-for", job[1:], prerequisites)
    return build_problem(init, build_atoms("done", job[1:]), job=job)


def generate_painting(random: Random, walls: int = 2, colours: int = 3) -> Problem:
    wall, colour = generate_names("wall", walls), generate_names("colour", colours)
    goal = build_atoms("painted", wall, random.choices(colour, k=walls))
    init = [("on-brush", colour[0]), *build_atoms("bare", wall)]
    return build_problem(init, goal, wall=wall, colour=colour)


def generate_plugs(random: Random, plugs: int = 3, sockets: int = 3) -> Problem:
    plug, socket = generate_names("plug", plugs), generate_names("socket", sockets)
    goal = build_atoms("plugged", plug, random.sample(socket, sockets))
    init = build_atoms("loose", plug) + build_atoms("vacant", socket)
    return build_problem(init, goal, plug=plug, socket=socket)


def generate_pile(random: Random, plates: int = 4) -> Problem:
    plate = generate_names("plate", plates)
    goal = build_chain_atoms("rests-on", [*random.sample(plate, plates), "shelf"])
    return build_problem([("uppermost", "shelf"), *build_atoms("spare", plate)], goal, item=["shelf", *plate])


def generate_tour(random: Random, cities: int = 5) -> Problem:
    city = generate_names("city", cities)
    init = [("staying-in", city[0]), *build_atoms("unseen", city[1:])]
    return build_problem(init, build_negative_literals("unseen", city[1:]), city=city)
