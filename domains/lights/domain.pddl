; Generated: edit strips_learn/simulators/domains/lights.pddl, then run domains/generate.py.
; An agent walks a grid and works the light of the cell that it is in.
(define (domain lights)
  (:requirements :strips :typing :negative-preconditions)
  (:types cell)
  (:predicates
    (agent-at ?c - cell)
    (adjacent ?c ?d - cell)
    (lit ?c - cell))
  (:action move
    :parameters (?from ?to - cell)
    :precondition (and (agent-at ?from) (adjacent ?from ?to))
    :effect (and (agent-at ?to) (not (agent-at ?from))))
  (:action switch-on
    :parameters (?c - cell)
    :precondition (and (agent-at ?c) (not (lit ?c)))
    :effect (and (lit ?c)))
  (:action switch-off
    :parameters (?c - cell)
    :precondition (and (agent-at ?c) (lit ?c))
    :effect (and (not (lit ?c)))))
