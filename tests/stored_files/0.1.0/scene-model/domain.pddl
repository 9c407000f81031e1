(define (domain learned)
    (:requirements :equality :negative-preconditions :strips)
    (:predicates (agent-at ?x1) (cell ?x1) (d1 ?x1) (hand-empty))
    (:action drop
        :parameters (?x1)
        :precondition (and (agent-at ?x1) (not (hand-empty)))
        :effect (and (hand-empty) (d1 ?x1))
    )
     (:action move
        :parameters (?x1 ?x2)
        :precondition (and (not (= ?x1 ?x2)) (agent-at ?x1) (cell ?x2))
        :effect (and (agent-at ?x2) (not (agent-at ?x1)))
    )
     (:action pick
        :parameters (?x1)
        :precondition (and (agent-at ?x1) (d1 ?x1))
        :effect (and (not (hand-empty)) (not (d1 ?x1)))
    )
)
