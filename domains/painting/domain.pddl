; Generated: edit strips_learn/simulators/domains/painting.pddl, then run domains/generate.py.
; A brush holds one colour, and a wall is painted once.
(define (domain painting)
  (:requirements :strips :typing :negative-preconditions :equality)
  (:types wall colour)
  (:predicates
    (on-brush ?c - colour)
    (bare ?w - wall)
    (painted ?w - wall ?c - colour))
  (:action dip
    :parameters (?old ?new - colour)
    :precondition (and (on-brush ?old) (not (= ?old ?new)))
    :effect (and (on-brush ?new) (not (on-brush ?old))))
  (:action paint
    :parameters (?w - wall ?c - colour)
    :precondition (and (bare ?w) (on-brush ?c))
    :effect (and (painted ?w ?c) (not (bare ?w)))))
