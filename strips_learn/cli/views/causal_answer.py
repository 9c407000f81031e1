"""The answer to a causal query, as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from strips_learn.analysis.causal_queries import CausalAnswer, Rollout, Step, StepResult
from strips_learn.analysis.step_classification import NO_EFFECT, NOT_SEEN
from strips_learn.analysis.summary import format_literals
from strips_learn.formats.plans import format_action, format_literal
from strips_learn.model import Literal


def format_answer_lines(answer: CausalAnswer) -> Iterator[str]:
    rollout, baseline = answer.rollout, answer.baseline
    yield f"{answer.question}, from {'the initial state' if answer.start is None else f'node {answer.start}'}"
    for number, result in enumerate(rollout.step_results, 1 - answer.intervention_count):
        prefix = f"{number}. " if number > 0 else ""
        yield f"  {prefix}{_describe_step_result(result)}"
    yield f"at the end: {_describe_final_state(rollout)}"
    yield f"  holds: {' '.join(_format_fluent_atoms(answer, rollout)) or 'no changing atom'}"
    yield f"  applicable: {' '.join(map(format_action, rollout.applicable_actions)) or 'nothing'}"
    yield from (f"  breaks the invariant: {text}" for text in rollout.violated_invariants)
    if baseline:
        description = "with nothing set" if answer.question == "intervention" else "in the actual trace"
        yield f"{description} the end is: {_describe_final_state(baseline)}"
        yield f"  what differs from that: {format_literals(answer.differences)}"


def _describe_step_result(result: StepResult) -> str:
    text = _format_step(result.action or result.step)
    unmet = format_literals(result.unmet_preconditions) if result.unmet_preconditions else ""
    if result.status == NOT_SEEN:
        suffix = f" (the model assumes that it needs {unmet})" if unmet else ""
        return f"{text}: not seen; the data does not say what it does here{suffix}"
    if result.status == NO_EFFECT:
        return f"{text}: nothing changes, as a self-loop of the graph shows"
    if not result.action and not isinstance(result.step, Literal):
        suffix = f", needs {unmet}" if unmet else ""
        return f"{text}: not applicable{suffix}; nothing changes"
    changes = format_literals(result.changes) if result.changes else "nothing changes"
    return f"{text}: {changes}" + ("" if result.node is None else f"  -> node {result.node}")


def _describe_final_state(rollout: Rollout) -> str:
    goal = {True: ", a goal", False: ", not a goal", None: ""}[rollout.is_goal]
    text = ("a state that is no known node" if rollout.node is None else f"node {rollout.node}") + goal
    text += ", terminal" if rollout.is_terminal else ""
    return f"undecided; if the steps not seen change nothing, {text}" if rollout.is_undecided else text


def _format_step(step: Step) -> str:
    if isinstance(step, Literal):
        return f"set {format_literal(step)}"
    return step if isinstance(step, str) else format_action(step)


def _format_fluent_atoms(answer: CausalAnswer, rollout: Rollout) -> list[str]:
    return [format_action(atom) for atom in sorted(rollout.state) if atom[0] in answer.fluents]


def summarize_answer(answer: CausalAnswer) -> dict[str, Any]:
    return {
        "question": answer.question,
        "start": answer.start,
        **_summarize_rollout(answer, answer.rollout),
        "baseline": answer.baseline and _summarize_rollout(answer, answer.baseline),
        "differences": list(map(format_literal, answer.differences)),
    }


def _summarize_rollout(answer: CausalAnswer, rollout: Rollout) -> dict[str, Any]:
    return {
        "steps": [
            {
                "step": _format_step(result.step),
                "status": result.status,
                "action": result.action and format_action(result.action),
                "unmet": list(map(format_literal, result.unmet_preconditions)),
                "changes": list(map(format_literal, result.changes)),
                "node": result.node,
            }
            for result in rollout.step_results
        ],
        "state": _format_fluent_atoms(answer, rollout),
        "node": rollout.node,
        "goal": rollout.is_goal,
        "terminal": rollout.is_terminal,
        "undecided": rollout.is_undecided,
        "applicable": list(map(format_action, rollout.applicable_actions)),
        "broken_invariants": list(rollout.violated_invariants),
    }
