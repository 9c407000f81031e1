from strips_learn.formats.pddl.signatures import parse_signature
from strips_learn.model.renaming import Renaming


def test_renaming_keeps_functions_and_renames_their_argument_types():
    signature = parse_signature(
        """(define (domain roads) (:types city) (:predicates (at ?c - city))
        (:functions (total-cost) - number (distance ?a ?b - city) - number))"""
    )
    renamed = Renaming(types={"city": "town"}).rename_domain(signature)
    assert renamed.functions == {"total-cost": (), "distance": ("town", "town")}
    assert renamed.predicates == {"at": ("town",)}
