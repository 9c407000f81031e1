; Generated: edit strips_learn/simulators/domains/counters.pddl, then run domains/generate.py.
; Independent counters with a bounded range.
(define (domain counters)
  (:requirements :strips :typing)
  (:types counter level)
  (:predicates
    (shows ?c - counter ?l - level)
    (next ?l ?m - level))
  (:action increment
    :parameters (?c - counter ?from ?to - level)
    :precondition (and (shows ?c ?from) (next ?from ?to))
    :effect (and (shows ?c ?to) (not (shows ?c ?from))))
  (:action decrement
    :parameters (?c - counter ?from ?to - level)
    :precondition (and (shows ?c ?from) (next ?to ?from))
    :effect (and (shows ?c ?to) (not (shows ?c ?from)))))
