"""Learn lifted STRIPS domains from state graphs, and general policies and sketches from domains."""

lazy from strips_learn.api.agents import evaluate_agent, learn_agent, load_agent, shape_rewards
lazy from strips_learn.api.domains import learn_domain
lazy from strips_learn.api.graphs import to_networkx, write_graph
lazy from strips_learn.api.guided_exploration import model_guided
lazy from strips_learn.api.models import report, what_if
lazy from strips_learn.api.pipeline import solve
lazy from strips_learn.api.planning import plan, state_graph
lazy from strips_learn.api.renaming import rename
lazy from strips_learn.api.rules import check, learn_policy, learn_sketch
lazy from strips_learn.api.scenes import scene_problem
lazy from strips_learn.api.scoring import score
lazy from strips_learn.api.simulators import builtin_domains, explore, generate
lazy from strips_learn.api.value_functions import learn_value_function
lazy from strips_learn.api.verification import verify
lazy from strips_learn.domain_learning.hypothesis_space import Bounds
lazy from strips_learn.errors import InputError, NoResult, OutOfTime, Refuted, TooManyStates, Undecided
lazy from strips_learn.experiments.runner import experiment
lazy from strips_learn.formats.graphs import read_graph
lazy from strips_learn.formats.pddl import read_domain, read_problem
lazy from strips_learn.formats.results import read_model
lazy from strips_learn.model import Domain, Model, Problem, StateGraph
lazy from strips_learn.search.solution import Stuck

__version__ = "0.1.0"

__all__ = [
    "Bounds", "Domain", "InputError", "Model", "NoResult", "OutOfTime", "Problem", "Refuted", "StateGraph",
    "Stuck", "TooManyStates", "Undecided", "builtin_domains", "check", "evaluate_agent", "experiment",
    "explore", "generate", "learn_agent", "learn_domain", "learn_policy", "learn_sketch",
    "learn_value_function", "load_agent", "model_guided", "plan", "read_domain", "read_graph", "read_model",
    "read_problem", "rename", "report", "scene_problem", "score", "shape_rewards", "solve", "state_graph",
    "to_networkx", "verify", "what_if", "write_graph",
]  # fmt: skip
