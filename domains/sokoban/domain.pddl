; Generated: edit strips_learn/simulators/domains/sokoban.pddl, then run domains/generate.py.
; An agent pushes crates in a straight line, and cannot pull them.
(define (domain sokoban)
  (:requirements :strips :typing :negative-preconditions)
  (:types cell)
  (:predicates
    (agent-at ?c - cell)
    (adjacent ?c ?d - cell)
    (two-ahead ?c ?d - cell)
    (crate-at ?c - cell))
  (:action move
    :parameters (?from ?to - cell)
    :precondition (and (agent-at ?from) (adjacent ?from ?to) (not (crate-at ?to)))
    :effect (and (agent-at ?to) (not (agent-at ?from))))
  (:action push
    :parameters (?from ?to ?beyond - cell)
    :precondition (and (agent-at ?from) (adjacent ?from ?to) (adjacent ?to ?beyond) (two-ahead ?from ?beyond)
      (crate-at ?to) (not (crate-at ?beyond)))
    :effect (and (agent-at ?to) (not (agent-at ?from)) (crate-at ?beyond) (not (crate-at ?to)))))
