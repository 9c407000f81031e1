; Generated: edit strips_learn/simulators/domains/visit-all.pddl, then run domains/generate.py.
; An agent walks a grid and marks each cell that it enters, perhaps again.
(define (domain visit-all)
  (:requirements :strips :typing)
  (:types cell)
  (:predicates
    (agent-at ?c - cell)
    (adjacent ?c ?d - cell)
    (marked ?c - cell))
  (:action move
    :parameters (?from ?to - cell)
    :precondition (and (agent-at ?from) (adjacent ?from ?to))
    :effect (and (marked ?to) (agent-at ?to) (not (agent-at ?from)))))
