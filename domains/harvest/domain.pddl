; Generated: edit strips_learn/simulators/domains/harvest.pddl, then run domains/generate.py.
; An agent walks a grid and reaps crops, which do not grow back.
(define (domain harvest)
  (:requirements :strips :typing)
  (:types cell)
  (:predicates
    (agent-at ?c - cell)
    (adjacent ?c ?d - cell)
    (ripe ?c - cell))
  (:action move
    :parameters (?from ?to - cell)
    :precondition (and (agent-at ?from) (adjacent ?from ?to))
    :effect (and (agent-at ?to) (not (agent-at ?from))))
  (:action reap
    :parameters (?c - cell)
    :precondition (and (agent-at ?c) (ripe ?c))
    :effect (and (not (ripe ?c)))))
