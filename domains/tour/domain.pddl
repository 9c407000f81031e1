; Generated: edit strips_learn/simulators/domains/tour.pddl, then run domains/generate.py.
; A traveller flies between any two cities, and never returns to one.
(define (domain tour)
  (:requirements :strips :typing)
  (:types city)
  (:predicates
    (staying-in ?c - city)
    (unseen ?c - city))
  (:action fly
    :parameters (?from ?to - city)
    :precondition (and (staying-in ?from) (unseen ?to))
    :effect (and (staying-in ?to) (not (staying-in ?from)) (not (unseen ?to)))))
