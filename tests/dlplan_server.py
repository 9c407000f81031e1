"""Answers JSON requests with dlplan, one a line. It runs under an older Python that has a dlplan wheel."""

import json
import sys

from dlplan import core, policy


def build_states(arities, constants, objects, static, states):
    """Return the element factory of the vocabulary, and a dlplan state for each list of atoms in `states`."""
    vocabulary = core.VocabularyInfo()
    for name, arity in arities.items():
        vocabulary.add_predicate(name, arity)
    for name in constants:
        vocabulary.add_constant(name)
    instance = core.InstanceInfo(0, vocabulary)
    for name in objects:
        instance.add_object(name)
    state_atoms = [[instance.add_atom(atom[0], atom[1:]) for atom in state] for state in states]
    for atom in static:
        instance.add_static_atom(atom[0], atom[1:])
    dlplan_states = [core.State(index, instance, atoms) for index, atoms in enumerate(state_atoms)]
    return core.SyntacticElementFactory(vocabulary), dlplan_states


def evaluate_features(factory, states, texts):
    features = [
        (factory.parse_boolean if text[0] == "b" else factory.parse_numerical)(text) for text in texts
    ]
    return {
        "complexities": [feature.compute_complexity() for feature in features],
        "values": [[feature.evaluate(state) for feature in features] for state in states],
    }


def evaluate_policy(factory, states, text):
    """Return the matrix of whether each pair of `states` satisfies a rule."""
    rules = policy.PolicyFactory(factory).parse_policy(text)
    return [[rules.evaluate(before, after) is not None for after in states] for before in states]


if __name__ == "__main__":
    for line in sys.stdin:
        function, argument, instance = json.loads(line)
        evaluate = {"features": evaluate_features, "policy": evaluate_policy}[function]
        print(json.dumps(evaluate(*build_states(**instance), argument)), flush=True)
