; Generated: edit strips_learn/simulators/domains/spanner.pddl, then run domains/generate.py.
; An agent walks a one-way path to some nuts. Each spanner on the way tightens one.
(define (domain spanner)
  (:requirements :strips :typing)
  (:types spot spanner nut)
  (:predicates
    (agent-at ?l - spot)
    (leads-to ?l ?m - spot)
    (path-end ?l - spot)
    (lies-at ?s - spanner ?l - spot)
    (in-bag ?s - spanner)
    (intact ?s - spanner)
    (loose ?n - nut)
    (tight ?n - nut))
  (:action walk
    :parameters (?from ?to - spot)
    :precondition (and (agent-at ?from) (leads-to ?from ?to))
    :effect (and (agent-at ?to) (not (agent-at ?from))))
  (:action collect
    :parameters (?s - spanner ?l - spot)
    :precondition (and (agent-at ?l) (lies-at ?s ?l))
    :effect (and (in-bag ?s) (not (lies-at ?s ?l))))
  (:action tighten
    :parameters (?n - nut ?s - spanner ?l - spot)
    :precondition (and (agent-at ?l) (path-end ?l) (in-bag ?s) (intact ?s) (loose ?n))
    :effect (and (tight ?n) (not (loose ?n)) (not (intact ?s)))))
