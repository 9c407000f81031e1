"""Write the directories beside this file from the package's built-in domains: python domains/generate.py"""

import sys
from pathlib import Path
from typing import NamedTuple

from strips_learn.formats.graphs import write_graph
from strips_learn.formats.output import OutputFile
from strips_learn.formats.pddl import format_problem
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain, read_domain_text
from strips_learn.state_space.expansion import build_state_graph


class Sizes(NamedTuple):
    """Problems, separated by spaces. Each is a generator's arguments, and perhaps "@" and a seed."""

    graphs: str
    test: str
    more_train: str = ""
    large: str = ""


DIRECTORY_TO_SIZES = {
    "delivery": Sizes("1,3,2 2,2,2 2,3,1", "2,3,2 2,3,3", "1,4,2 2,2,1 3,3,1", "9,9,12"),
    "blocks": Sizes("4", "5 6", "2 3 3@1 4@1 4@2 4@3 5@1 5@2 6@1", "30"),
    "blocks-arm": Sizes("4", "5", "2 3 3@1 4@1 4@2 5@1 5@2 6@1", "30"),
    "blocks-clear": Sizes("3,clear 4,clear", "5,clear", "2,clear 4,clear@1", "30,clear"),
    "gripper": Sizes("2,2,2 3,2,2", "4,2,2 5,2,2", "1,2,2", "40,2,2"),
    "hanoi": Sizes("3,3", "3,4 4,4"),
    "grid": Sizes("3,4", "4,4 5,6", "2,2 2,3", "30,30"),
    "ferry": Sizes("3,2 4,2", "3,3 4,3"),
    "lights": Sizes("1,3 2,2", "2,3 1,7"),
    "elevator": Sizes("3,2 4,3", "5,3 5,4"),
    "counters": Sizes("2,4 3,3", "3,5 4,5"),
    "one-way": Sizes("6,2 7,3", "9,3 10,4"),
    "harvest": Sizes("2,3,2 2,2,3", "3,3,3 2,4,5"),
    "workflow": Sizes("4@1 5 6@2", "8 9@1"),
    "painting": Sizes("2,3 3,2", "3,3 3,4"),
    "plugs": Sizes("3,3 2,4", "4,4 4,5"),
    "pile": Sizes("4", "5 6"),
    "tour": Sizes("5 6", "7 8"),
    "logistics": Sizes("1,3,2 2,2,1", "2,2,2"),
    "sokoban": Sizes("1,7,2 2,4,1 3,3,1", "3,4,2"),
    "keys": Sizes("1,3,1 1,4,1 1,4,2", "2,3,2"),
    "spanner": Sizes("3,2,2 4,3,2", "5,4,3"),
    "visit-all": Sizes("1,4 2,2 2,3", "3,3"),
    "tiles": Sizes("2,2", "2,3"),
}
DIRECTORY_TO_DOMAIN = {"blocks-clear": "blocks-arm"}


def write_directory(directory: Path, sizes: Sizes) -> None:
    name = DIRECTORY_TO_DOMAIN.get(directory.name, directory.name)
    domain = load_builtin_domain(name)
    notice = f"; Generated: edit strips_learn/simulators/domains/{name}.pddl, then run domains/generate.py.\n"
    OutputFile(directory / "domain.pddl").write(notice + read_domain_text(name))
    parts = {"train": f"{sizes.graphs} {sizes.more_train}", "test": sizes.test, "large": sizes.large}
    for part, entries in parts.items():
        for entry in entries.split():
            arguments, _, seed = entry.partition("@")
            values = (int(value) if value.isdigit() else value for value in arguments.split(","))
            problem = generate_builtin_problem(name, *values, seed=int(seed or 0))
            OutputFile(directory / part / f"{problem.name}.pddl").write(format_problem(problem, domain))
            if entry in sizes.graphs.split():
                write_graph(build_state_graph(domain, problem), directory / "graphs" / f"{problem.name}.csv")


if __name__ == "__main__":
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for name, sizes in DIRECTORY_TO_SIZES.items():
        write_directory(root / name, sizes)
