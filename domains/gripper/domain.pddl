; Generated: edit strips_learn/simulators/domains/gripper.pddl, then run domains/generate.py.
; A robot with several hands carries balls between rooms.
(define (domain gripper)
  (:requirements :strips :typing :negative-preconditions :equality)
  (:types room ball hand)
  (:predicates
    (robot-in ?r - room)
    (lies-in ?b - ball ?r - room)
    (grips ?h - hand ?b - ball)
    (idle ?h - hand))
  (:action move
    :parameters (?from ?to - room)
    :precondition (and (robot-in ?from) (not (= ?from ?to)))
    :effect (and (robot-in ?to) (not (robot-in ?from))))
  (:action pick
    :parameters (?b - ball ?r - room ?h - hand)
    :precondition (and (robot-in ?r) (lies-in ?b ?r) (idle ?h))
    :effect (and (grips ?h ?b) (not (lies-in ?b ?r)) (not (idle ?h))))
  (:action drop
    :parameters (?b - ball ?r - room ?h - hand)
    :precondition (and (robot-in ?r) (grips ?h ?b))
    :effect (and (lies-in ?b ?r) (idle ?h) (not (grips ?h ?b)))))
