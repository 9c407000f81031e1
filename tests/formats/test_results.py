import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_models import assert_exact, build_known_model, write_model

from strips_learn.api.simulators import generate
from strips_learn.errors import InputError
from strips_learn.formats.pddl import read_domain, read_problem
from strips_learn.formats.results import generate_file_stems, read_model, read_result
from strips_learn.model import Cost, Proof
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.verification.goal_inference import add_goals

MODEL = add_goals(build_known_model("delivery(1,3,2)", "delivery(2,2,1)"))
PROOF = Proof(
    "opaque", Cost(6, 8, 2, 8, 9), True, {"objects": [3, 4]}, ("few effects",), seconds={"first": 1.5}
)


def build_model_with_graph(**changes):
    instance = MODEL.instances[0]
    return replace(MODEL, instances=(replace(instance, graph=replace(instance.graph, **changes)),))


def test_model_reopens_whole_from_result_json_alone(tmp_path):
    model = replace(MODEL, proof=PROOF, definitions={"at": "r_primitive(at,0,1)"})
    *pddl, result = write_model(model, tmp_path, run={"seed": 7, "versions": {"solver": "1"}})
    assert read_problem(pddl[1], read_domain(pddl[0])) == model.instances[0].problem
    for path in pddl:
        path.unlink()
    reopened, run = read_result(result)
    assert replace(reopened, domain=model.domain) == model
    assert_exact(reopened)
    assert (run["seed"], set(run["versions"])) == (7, {"strips-learn", "python", "solver"})


def test_marks_scenes_and_any_node_names_round_trip(tmp_path):
    model = build_model_with_graph(
        name="Ünï graph",
        nodes=tuple(f'"{number}"\n<é>' for number in range(45)),
        unfollowed=((3, "move"), (3, "move")),
        unexpanded=frozenset({4}),
        ambiguous=frozenset({5}),
        dropped_self_loops=9,
        self_loops=frozenset({(4, "pick"), (6, "wait")}),
        terminal=MODEL.instances[0].graph.goals,
        scenes=build_state_graph(*generate("delivery(1,3,2)"), scenes=True).scenes,
    )
    write_model(model, tmp_path)
    assert read_model(tmp_path).instances == model.instances


def test_graphs_of_one_name_or_named_domain_get_their_own_files(tmp_path):
    instances = [
        build_model_with_graph(name=name).instances[0] for name in ("domain", "a", "A", "a-2", "../b")
    ]
    paths = write_model(replace(MODEL, instances=tuple(instances)), tmp_path)[1:-1]
    assert [path.stem for path in paths] == ["domain-2", "a", "A-3", "a-2", ".._b"]
    assert set(tmp_path.glob("*.pddl")) == {*paths, tmp_path / "domain.pddl"}


@given(st.lists(st.text("aA-2/", max_size=3) | st.just("Domain")))
def test_file_stems_differ_on_any_file_system(names):
    stems = generate_file_stems(names)
    assert len({"domain", *map(str.casefold, stems)}) == len(names) + 1


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda document: document.update(format_version=2), "format version 2"),
        (lambda document: document.pop("format"), "not the result.json"),
        (lambda document: document.pop("labels"), "'labels' is missing"),
        (lambda document: document.update(instances=[3]), "damaged"),
        (lambda document: document["instances"][0]["nodes"][0].update(state=["(at x)"]), "does not fit"),
        (lambda document: document["instances"][0]["edges"][0].update(target="none"), "dangling"),
    ],
)
def test_damaged_result_is_refused_with_the_cause(tmp_path, corrupt, cause):
    path = write_model(MODEL, tmp_path)[-1]
    document = json.loads(path.read_text())
    corrupt(document)
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        read_model(tmp_path)


def test_cut_off_result_is_refused_with_its_line(tmp_path):
    path = write_model(MODEL, tmp_path)[-1]
    path.write_text(path.read_text()[:5000])
    with pytest.raises(InputError, match=r"result\.json:\d+"):
        read_model(tmp_path)
