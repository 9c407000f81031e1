; Generated: edit strips_learn/simulators/domains/ferry.pddl, then run domains/generate.py.
; A ferry for one car sails between any two ports.
(define (domain ferry)
  (:requirements :strips :typing :negative-preconditions :equality)
  (:types port car)
  (:predicates
    (moored ?p - port)
    (parked ?c - car ?p - port)
    (aboard ?c - car)
    (deck-free))
  (:action sail
    :parameters (?from ?to - port)
    :precondition (and (moored ?from) (not (= ?from ?to)))
    :effect (and (moored ?to) (not (moored ?from))))
  (:action board
    :parameters (?c - car ?p - port)
    :precondition (and (moored ?p) (parked ?c ?p) (deck-free))
    :effect (and (aboard ?c) (not (parked ?c ?p)) (not (deck-free))))
  (:action land
    :parameters (?c - car ?p - port)
    :precondition (and (moored ?p) (aboard ?c))
    :effect (and (parked ?c ?p) (deck-free) (not (aboard ?c)))))
