"""Immutable types. No I/O."""

from strips_learn.model.graph import Edge, Scenes, StateGraph
from strips_learn.model.learned_model import Cost, Instance, Model, Proof
from strips_learn.model.strips import Action, Atom, Domain, Literal, Plan, Problem, Schema, State

__all__ = [
    "Action",
    "Atom",
    "Cost",
    "Domain",
    "Edge",
    "Instance",
    "Literal",
    "Model",
    "Plan",
    "Problem",
    "Proof",
    "Scenes",
    "Schema",
    "State",
    "StateGraph",
]
