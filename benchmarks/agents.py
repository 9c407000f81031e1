"""Measures the agents' table of docs/benchmarks.md, or draws docs/agent.png. Run it from the root.

python benchmarks/agents.py [--seeds N] [--first-seed N] [--picture FILE] [TASK...]
"""

import time
import warnings

import click
import gymnasium
import matplotlib.pyplot as plt

import strips_learn as sl
from strips_learn.agents.environments import load_environment

MINIGRID, GAME = "minigrid:MiniGrid-{}", "tests/agents/grid_games.py:{}"
LARGE_DOOR_KEY = "DoorKey-16x16-v0(size=40)"
TASKS = {  # the name template, the training layouts and the test layout
    "door-key": (MINIGRID, ["DoorKey-5x5-v0", "DoorKey-6x6-v0"], "DoorKey-16x16-v0"),
    "door-key-40": (MINIGRID, ["DoorKey-5x5-v0", "DoorKey-6x6-v0"], LARGE_DOOR_KEY),
    "lava": (MINIGRID, ["LavaCrossingS9N1-v0"], "LavaCrossingS11N5-v0"),
    "unlock": (MINIGRID, ["Unlock-v0"], "Unlock-v0"),
    "unlock-pickup": (MINIGRID, ["UnlockPickup-v0"], "UnlockPickup-v0"),
    "key-corridor": (MINIGRID, [f"KeyCorridorS3R{rows}-v0" for rows in (1, 2, 3)], "KeyCorridorS6R3-v0"),
    "gems": (GAME, ["Gems(6, 2)"], "Gems(20, 10)"),
    "crates": (GAME, ["Crates(6, 1)", "Crates(6, 2)"], "Crates(12, 3)"),
    "gates": (GAME, ["Gates(7, 2)"], "Gates(20, 3)"),
    "portals": (GAME, ["Portals(7)"], "Portals(20)"),
    "forest": (GAME, ["Forest(6, 2)"], "Forest(20, 10)"),
    "tolls": (GAME, ["Tolls(7, 1)", "Tolls(9, 2)"], "Tolls(20, 5)"),
    "pillars": (GAME, ["Pillars(6, 1)", "Pillars(7, 2)"], "Pillars(20, 4)"),
    "ice-patches": (GAME, ["IcePatches(7)"], "IcePatches(20)"),
    "cracks": (GAME, ["Cracks(6, 2)"], "Cracks(20, 10)"),
    "scores": (GAME, ["Scores(6, 2)"], "Scores(20, 10)"),
    "keys": (GAME, ["Keys(7, 1)", "Keys(9, 2)"], "Keys(20, 3)"),
    "levers": (GAME, ["Levers(7, 1)", "Levers(9, 2)"], "Levers(20, 3)"),
    "warps": (GAME, ["Warps(7, 1)", "Warps(9, 2)"], "Warps(20, 3)"),
}
TAXI_MAX_STEPS = 260


def measure_task(name: str, seed: int) -> str:
    template, small, large = TASKS[name]
    envs = [load_environment(template.format(layout)) for layout in small]
    start = time.process_time()
    agent = sl.learn_agent(envs, seed=seed)
    seconds = time.process_time() - start
    result = sl.evaluate_agent(agent, template.format(large), episodes=10 if large == LARGE_DOOR_KEY else 100)
    return (
        f"{agent.training.step_count} steps, {seconds:.1f} s; won {result.win_count}/{result.episode_count}, "
        f"{result.misprediction_count} mispredictions; first action {result.max_first_action_seconds:.2f} s, "
        f"later {1000 * result.mean_later_action_seconds:.2f} ms"
    )


def solves_all_taxi_starts(max_steps: int, seed: int) -> bool:
    """Whether the agent solves each of Taxi's 300 start states within the environment's step limit."""
    env = gymnasium.make("Taxi-v4")
    try:
        agent = sl.learn_agent(env, max_steps=max_steps, seed=seed)
    except sl.Undecided:
        return False
    for start in env.unwrapped.initial_state_distrib.nonzero()[0].tolist():
        env.reset()
        agent.reset()
        env.unwrapped.s = observation = start
        terminated = truncated = False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = env.step(agent.predict(observation)[0])
        if not terminated:
            return False
    return True


def draw_solution(path: str) -> None:
    template, small, large = TASKS["door-key-40"]
    agent = sl.learn_agent([template.format(layout) for layout in small])
    env = load_environment(template.format(large))
    observation, _ = env.reset(seed=2)
    size = env.unwrapped.width
    plt.figure(figsize=(5, 5)).add_axes((0, 0, 1, 1)).axis("off")
    plt.imshow(
        env.unwrapped.get_frame(highlight=False, tile_size=12), extent=(-0.5, size - 0.5, size - 0.5, -0.5)
    )
    positions, terminated = [env.unwrapped.agent_pos], False
    while not terminated:
        observation, _, terminated, _, _ = env.step(agent.predict(observation)[0])
        positions.append(env.unwrapped.agent_pos)
    plt.plot(*zip(*positions, strict=True), color="deepskyblue", linewidth=1.5)
    plt.savefig(path, dpi=96)


@click.command(help=__doc__)
@click.argument("tasks", nargs=-1, type=click.Choice([*TASKS, "taxi"]))
@click.option("--seeds", default=3, help="The number of training seeds.")
@click.option("--first-seed", default=0, help="The first training seed.")
@click.option("--picture", metavar="FILE", help="Only draw the picture.")
def main(tasks: tuple[str, ...], seeds: int, first_seed: int, picture: str | None) -> None:
    warnings.simplefilter("ignore")
    if picture:
        return draw_solution(picture)
    training_seeds = range(first_seed, first_seed + seeds)
    for name in tasks or [*TASKS, "taxi"]:
        if name == "taxi":
            count = sum(solves_all_taxi_starts(TAXI_MAX_STEPS, seed) for seed in training_seeds)
            click.echo(f"taxi, {TAXI_MAX_STEPS} steps: every start solved for {count} of {seeds} seeds")
        else:
            for seed in training_seeds:
                click.echo(f"{name}, seed {seed}: {measure_task(name, seed)}")


if __name__ == "__main__":
    main()
