import pytest

from strips_learn import InputError, explore, learn_domain, plan, read_graph, scene_problem


class Corridor:
    def __init__(self, size=4):
        self.size = size

    def initial(self):
        return 0

    def successors(self, position):
        if position + 1 < self.size:
            yield "right", position + 1
        if position:
            yield "left", position - 1

    def scene(self, position):
        yield f"agent(c{position})"
        for index in range(1, self.size):
            yield "next", f"c{index - 1}", f"c{index}"


def test_scenes_are_stored_and_follow_shuffled_nodes(tmp_path):
    graph = explore(Corridor(), out=tmp_path / "graph.json", shuffle=True).graph
    assert read_graph(tmp_path / "graph.json").scenes == graph.scenes
    assert ("next", "c0", "c1") in graph.scenes.static
    for source, label, target in graph.edges:
        ((_, old),), ((_, new),) = graph.scenes.at_node[source], graph.scenes.at_node[target]
        assert (new > old) == (label == "right")


def test_explored_scenes_give_a_model_for_a_larger_instance():
    model = learn_domain([explore(Corridor()).graph])
    problem = scene_problem(model, list(Corridor(9).scene(0)), ["agent(c7)"])
    assert len(plan(model.domain, problem).plan) == 7


@pytest.mark.parametrize(
    ("scene", "message"),
    [(lambda state: 1 / 0, "scene raised ZeroDivisionError"), (lambda state: [1.5], "expected an atom")],
)
def test_invalid_scene_names_its_cause(scene, message):
    simulator = Corridor()
    simulator.scene = scene
    with pytest.raises(InputError, match=message):
        explore(simulator)
