; Generated: edit strips_learn/simulators/domains/one-way.pddl, then run domains/generate.py.
; Cars that cannot be told apart drive on one-way roads, at most one at a junction.
(define (domain one-way)
  (:requirements :strips :typing :negative-preconditions)
  (:types junction)
  (:predicates
    (occupied ?j - junction)
    (road ?j ?k - junction))
  (:action drive
    :parameters (?from ?to - junction)
    :precondition (and (occupied ?from) (road ?from ?to) (not (occupied ?to)))
    :effect (and (occupied ?to) (not (occupied ?from)))))
