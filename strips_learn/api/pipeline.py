"""The pipeline: explore, learn a domain, verify it, learn rules, plan, and replay the plan."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from strips_learn.analysis.plan_paths import find_plan_edges, find_shortest_path_to_goal
from strips_learn.api.domains import learn_domain
from strips_learn.api.graphs import coerce_graph
from strips_learn.api.inputs import coerce_list
from strips_learn.api.planning import plan
from strips_learn.api.rules import check_width, learn_sketch
from strips_learn.api.simulators import Exploration, explore
from strips_learn.api.verification import verify
from strips_learn.domain_learning.learn_verify import run_learn_verify_loop, was_interrupted
from strips_learn.errors import InputError, Interrupted, NoResult, OutOfTime, Refuted, Undecided
from strips_learn.formats import manifest
from strips_learn.formats.files import PathLike
from strips_learn.formats.output import OutputDirectory
from strips_learn.formats.pddl import format_problem
from strips_learn.formats.plans import format_plan
from strips_learn.formats.results import format_model_files, is_generated_problem, list_model_files
from strips_learn.formats.rules import format_rules
from strips_learn.formats.spreadsheet import escape_cell, format_rows
from strips_learn.model import Domain, Instance, Model, Plan, Problem, StateGraph
from strips_learn.model.rules import Rules
from strips_learn.policy_learning.results import SketchResult
from strips_learn.search.solution import Stuck
from strips_learn.simulators.loading import is_graph_file
from strips_learn.simulators.protocol import validate_seed
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.goal_inference import GoalStatus, add_goal, get_goal_status

RULES_TIMEOUT_SECONDS = 60.0
DOMAIN_TIME_FRACTION, RULES_TIME_FRACTION = 0.75, 0.6
"""The fraction of the remaining time that each learner may use."""


@dataclass(frozen=True)
class SolveResult:
    """A plan for the target, with the model and the rules that were learned to find it."""

    model: Model
    target: Instance
    """One of the model's instances."""
    problem: Problem
    """The problem that `plan` solves. If no conjunction expresses the goal nodes, its goal is the nearest."""
    rules: SketchResult | None
    plan: Plan
    search: str
    path: tuple[tuple[str, str, str], ...]
    """The source, label and target of each edge of the plan, as named in the graph."""
    replayed: bool
    """Whether the target is a simulator in which replaying `path` reached a goal."""
    notes: tuple[str, ...]
    """A description of each fallback that the pipeline took."""
    seconds: dict[str, float]
    files: tuple[Path, ...] = ()
    goal_rule: str | None = None
    """The rule that marked the goals of the target, if it is an environment."""


def solve(
    sources: Iterable[Any],
    target: Any = None,
    *,
    out: PathLike | None = None,
    width: int | None = 1,
    time_limit: float | None = None,
    jobs: int | None = None,
    seed: int | None = 0,
    method: str | None = None,
    progress: Callable[[str], None] | None = None,
) -> SolveResult:
    """Learn from `sources`, and reach a goal of `target`, or of the last source.

    Each is a simulator or a graph. The rules are a sketch of `width`, a policy at width 0, or with None not
    learned at all. A target that refutes the domain or defeats the rules is learned from too.
    """
    if width is not None:
        check_width(width)
    sources, seed = coerce_list(sources), validate_seed(seed)
    if not sources:
        raise InputError("give at least one simulator or graph to learn from")
    all_sources = sources if target is None else [*sources, target]
    output = OutputDirectory(out, "solve", all_sources, is_generated_problem)
    rules_files = [] if width is None else [manifest.RULES_FILE]
    plan_files = [manifest.PLAN_FILE, manifest.PATH_FILE, manifest.GOAL_FILE]
    output.reserve([manifest.DOMAIN_FILE, manifest.RESULT_FILE, *plan_files, *rules_files])
    pipeline = _Pipeline(Deadline(time_limit), jobs, seed, method, progress or (lambda text: None))
    with pipeline.time_stage("exploring"):
        loaded = list(map(pipeline.load_graph, all_sources))
    graphs, (graph, exploration) = [graph for graph, _ in loaded], loaded[-1]
    output.reserve(list_model_files(graphs))
    if graph.goals is None:
        raise InputError("has no goal test and no goal marks, so there is nothing to plan for", graph.name)
    goal_rule = exploration.goal_rule if exploration else None
    if not graph.goals:
        error_type = Refuted if graph.is_complete else Undecided
        suffix = f"\ngoals: {goal_rule}" if goal_rule else ""
        raise error_type(f"no state of {graph.name} that was seen is a goal{suffix}")

    *_, (model, _) = run_learn_verify_loop(graphs, len(sources), pipeline.learn_model, pipeline.verify_model)
    instance = model.instances[-1]
    problem = pipeline.build_target_problem(model, instance)
    rules, steps, search = pipeline.find_plan(model, len(sources), problem, width)
    with pipeline.time_stage("replaying"):
        graph, edges = instance.graph, find_plan_edges(model.domain, instance, steps)
        if edges is None:
            note = "the plan took an edge that was never followed, so a path in the graph replaces it"
            pipeline.notes.append(note)
            edges, search = find_shortest_path_to_goal(graph), "breadth-first in the graph"
            steps = tuple(instance.actions[edge] for edge in edges)
        transitions = (graph.edges[edge] for edge in edges)
        path = tuple((graph.nodes[source], label, graph.nodes[end]) for source, label, end in transitions)
        if exploration and not exploration.replay(step[1:] for step in path):
            cause = "the path to a goal reached none when it was replayed"
            raise InputError(f"nondeterministic: {cause}", graph.name)
    notes, seconds, replayed = tuple(pipeline.notes), pipeline.stage_seconds, exploration is not None
    result = SolveResult(
        model, instance, problem, rules, steps, search, path, replayed, notes, seconds, (), goal_rule
    )
    return result if out is None else replace(result, files=output.write(_format_files(result, seed)))


@dataclass
class _Pipeline:
    deadline: Deadline
    jobs: int | None
    seed: int
    method: str | None
    progress: Callable[[str], None]
    notes: list[str] = field(default_factory=list)
    stage_seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def time_stage(self, activity: str) -> Iterator[None]:
        self.progress(activity)
        start = time.monotonic()
        yield
        total = self.stage_seconds.get(activity, 0) + time.monotonic() - start
        self.stage_seconds[activity] = round(total, 3)

    def compute_time_limit(self, fraction: float = 1) -> float | None:
        return None if self.deadline.seconds == math.inf else max(fraction * self.deadline.remaining, 1e-3)

    def load_graph(self, source: Any) -> tuple[StateGraph, Exploration | None]:
        if isinstance(source, StateGraph) or is_graph_file(source) or hasattr(source, "is_directed"):
            with self.deadline.enforce("reading the graphs"):
                return coerce_graph(source), None
        exploration = explore(source, seed=self.seed, time_limit=self.compute_time_limit())
        return exploration.graph, exploration

    def verify_model(self, model: Model, graph: StateGraph) -> Instance | None:
        with self.time_stage("verifying"):
            limit = self.compute_time_limit()
            (verdict,) = verify(model, graph, time_limit=limit, jobs=self.jobs, seed=self.seed)
        if verdict.answer == "undecided" and not verdict.is_unseen:
            error_type = OutOfTime if self.deadline.expired else Undecided
            raise error_type(f"undecided whether the domain accounts for {graph.name}: {verdict.reason}")
        if verdict.instance is None:
            self.notes.append(f"{graph.name} refuted the first domain, so it was learned from too")
        return verdict.instance

    def learn_model(self, graphs: list[StateGraph]) -> Model:
        limit = self.compute_time_limit(DOMAIN_TIME_FRACTION)
        stage_deadline = Deadline(limit)
        try:
            with self.time_stage("learning the domain"):
                model = learn_domain(
                    graphs, method=self.method, time_limit=limit, jobs=self.jobs, seed=self.seed
                )
        except OutOfTime:
            if not stage_deadline.expired:
                raise
            raise OutOfTime(
                f"out of time: no domain was found in {limit:.3g} s, its share of the time limit, "
                "though one may exist. Add smaller instances of the same system, or raise the limit"
            ) from None
        if was_interrupted(model):
            raise Interrupted("interrupted")
        return model

    def build_target_problem(self, model: Model, instance: Instance) -> Problem:
        if get_goal_status(instance) is GoalStatus.FOUND:
            return instance.problem
        graph = instance.graph
        path = find_shortest_path_to_goal(graph)
        node = graph.edges[path[-1]].target if path else graph.initial
        name = graph.nodes[node]
        self.notes.append(f"no conjunction holds in exactly the goal nodes, so the goal is node {name}")
        # An ambiguous node may be the same state as this one.
        goal_nodes = frozenset(n for n, state in enumerate(instance.states) if state == instance.states[node])
        marked_instance = replace(instance, graph=replace(graph, goals=goal_nodes))
        return add_goal(marked_instance, model.domain, self.deadline).problem

    def find_plan(
        self, model: Model, training_count: int, problem: Problem, width: int | None
    ) -> tuple[SketchResult | None, Plan, str]:
        """Plan with rules from the training instances, then also from `problem`, then without rules."""
        if not problem.goal:  # Every node is a goal.
            return None, (), "no search"
        training = [
            instance.problem for instance in model.instances[:training_count] if instance.problem.goal
        ]
        attempts = [training] if problem in training else [training, [*training, problem]]
        for problems in filter(None, attempts if width is not None else []):
            try:
                with self.time_stage("learning rules"):
                    limit = self.compute_time_limit(RULES_TIME_FRACTION) or math.inf
                    limit = min(limit, RULES_TIMEOUT_SECONDS)
                    rules = learn_sketch(model.domain, problems, width or 0, time_limit=limit)
                assert isinstance(rules, SketchResult)
                return rules, *self._run_planner(model.domain, problem, rules.rules, width)
            except Stuck as error:
                self.notes.append(
                    f"rules learned from {len(problems)} problems failed on the target: {error}"
                )
            except InputError as error:
                self.notes.append(f"no rules were learned: {error}")
            except NoResult as error:
                self.notes.append(f"planned without rules: {error}")
                break
        return None, *self._run_planner(model.domain, problem, None, None)

    def _run_planner(
        self, domain: Domain, problem: Problem, rules: Rules | None, width: int | None
    ) -> tuple[Plan, str]:
        with self.time_stage("planning"):
            solution = plan(domain, problem, rules, width, time_limit=self.compute_time_limit())
        return solution.plan, solution.search


def _format_files(result: SolveResult, seed: int) -> dict[str, str]:
    texts = format_model_files(result.model, {"seed": seed, "stages": result.seconds, "notes": result.notes})
    texts[manifest.PLAN_FILE] = format_plan(result.plan)
    path_rows = (map(escape_cell, step) for step in result.path)
    texts[manifest.PATH_FILE] = format_rows(("source", "label", "target"), path_rows)
    if result.rules:
        texts[manifest.RULES_FILE] = format_rules(result.rules.rules)
    if result.problem != result.target.problem:
        texts[manifest.GOAL_FILE] = format_problem(result.problem, result.model.domain)
    return texts
