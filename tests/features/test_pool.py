from strips_learn.features.batch_evaluator import StateBatch
from strips_learn.features.pool_generation import ElementPool, FeaturePool
from strips_learn.utils.deadline import Deadline

ARITIES = {"at": 1, "here": 1, "home": 1, "next": 2, "awake": 0}


def build_corridor_batch():
    static = [("next", "a", "b"), ("next", "b", "c"), ("next", "c", "d"), ("home", "d")]
    states = [[("at", cell), ("here", cell)] for cell in "abcd"]
    states[0].append(("awake",))
    return StateBatch.from_atoms([("abcd", static, states)])


def test_features_are_distinct_non_constant_and_grouped_by_complexity():
    pool = FeaturePool(ElementPool(build_corridor_batch(), ARITIES), ["awake"])
    for _ in range(6):
        pool.add_level(Deadline())
    assert all(feature.complexity == k for k, level in enumerate(pool.levels) for feature in level)
    features = [feature for level in pool.levels for feature in level]
    rows = list(map(tuple, build_corridor_batch().evaluate_features(features).tolist()))
    assert len(set(rows)) == len(rows) and all(len(set(row)) > 1 for row in rows)
    assert features[rows.index((3, 2, 1, 0))].complexity == 4
    assert str(features[0]) == "b_nullary(awake)"
    assert "here" not in "".join(map(str, features))


def test_compositions_and_inclusions_on_request():
    batch = build_corridor_batch()
    pool = ElementPool(batch, ARITIES, constructors={"r_inverse", "r_compose", "c_some"})
    for _ in range(3):
        pool.add_level()
    assert [str(role) for role, _ in pool.roles[2]] == ["r_inverse(r_primitive(next,0,1))"]
    assert batch.compute_tuples(pool.roles[3][0][0])[0] == {("a", "c"), ("b", "d")}
    inclusion_values = {
        str(expression): values.tolist() for expression, values in pool.enumerate_inclusions(3)
    }
    assert inclusion_values["b_inclusion(c_primitive(at,0),c_primitive(home,0))"] == [
        False,
        False,
        False,
        True,
    ]
