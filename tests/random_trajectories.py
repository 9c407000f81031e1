"""Random walks in PDDL problems, and their files in each trajectory format."""

import csv
from itertools import product
from pathlib import Path
from random import Random

from strips_learn import read_domain, read_problem
from strips_learn.formats.plans import format_action, format_literal
from strips_learn.grounding.task import ground_task

DOMAINS = Path(__file__).parents[1] / "domains"


def read_task_files(name):
    """Return a domain of `domains/`, its last training problems and its test problems."""
    domain = read_domain(DOMAINS / name / "domain.pddl")
    train, test = (sorted((DOMAINS / name / part).glob("*.pddl")) for part in ("train", "test"))
    return domain, [read_problem(path, domain) for path in train[-3:]], test


def sample_walk(domain, problem, length, seed, failure_rate=0.0):
    """Return steps of source, action and target. A failed step tries a schema on arbitrary objects."""
    task, random, steps = ground_task(domain, problem), Random(seed), []
    state, objects = task.initial, [*domain.constants, *problem.objects]
    for _ in range(length):
        successors = dict(task.get_successors(state))
        if random.random() < failure_rate:
            schema = random.choice(domain.schemas)
            action = (schema.name, *(random.choice(objects) for _ in schema.parameters))
        elif changing := [action for action, successor in successors.items() if successor != state]:
            action = random.choice(changing)
        else:
            break
        successor = successors.get(action, state)
        steps.append(
            (task.decode_state(state) | task.static, action, task.decode_state(successor) | task.static)
        )
        state = successor
    return steps


def sample_episodes(domain, problems, length=40, repeats=4, failure_rate=0.0):
    pairs = enumerate(product(problems, range(repeats)))
    return [sample_walk(domain, problem, length, seed, failure_rate) for seed, (problem, _) in pairs]


def strip_arguments(episodes):
    return [[(source, action[:1], target) for source, action, target in steps] for steps in episodes]


def format_state(state):
    return " ".join(map(format_action, sorted(state)))


def format_trajectory(steps, object_types=None):
    lines = ["(:trajectory", f"(:state {format_state(steps[0][0])})"]
    if object_types:
        lines.insert(1, f"(:objects {' '.join(map(' - '.join, object_types.items()))})")
    for _, action, target in steps:
        lines += [f"(:action {format_action(action)})", f"(:state {format_state(target)})"]
    return "\n".join([*lines, ")\n"])


def write_trajectories(directory, episodes, object_types=None):
    paths = [directory / f"{number}_traj" for number in range(len(episodes))]
    for path, steps in zip(paths, episodes, strict=True):
        path.write_text(format_trajectory(steps, object_types))
    return paths


def write_steps(path, *items):
    """Write alternating states and actions, one a line from line 2."""
    lines = (f"(:action ({item}))" if index % 2 else f"(:state {item})" for index, item in enumerate(items))
    path.write_text("\n".join(["(:trajectory", *lines, ")"]))
    return path


def get_literals(model, name):
    schema = next(schema for schema in model.domain.schemas if schema.name == name)
    return set(map(format_literal, schema.preconditions)), set(map(format_literal, schema.effects))


def write_rows(path, rows, **options):
    with path.open("w", newline="") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def list_steps(trajectories):
    """Return the source, action and target of each step of `Trajectory` objects."""

    def decode_state(trajectory, index):
        return frozenset(
            atom for bit, atom in enumerate(trajectory.atoms) if trajectory.states[index] >> bit & 1
        )

    return [
        (decode_state(trajectory, source), action, decode_state(trajectory, target))
        for trajectory in trajectories
        for source, action, target in zip(
            trajectory.sources, trajectory.actions, trajectory.targets, strict=True
        )
    ]
