; Generated: edit strips_learn/simulators/domains/elevator.pddl, then run domains/generate.py.
; An elevator moves one floor at a time. Riders leave only at their destination.
(define (domain elevator)
  (:requirements :strips :typing)
  (:types floor rider)
  (:predicates
    (cabin-at ?f - floor)
    (below ?f ?g - floor)
    (waiting ?r - rider ?f - floor)
    (bound-for ?r - rider ?f - floor)
    (riding ?r - rider)
    (arrived ?r - rider))
  (:action up
    :parameters (?from ?to - floor)
    :precondition (and (cabin-at ?from) (below ?from ?to))
    :effect (and (cabin-at ?to) (not (cabin-at ?from))))
  (:action down
    :parameters (?from ?to - floor)
    :precondition (and (cabin-at ?from) (below ?to ?from))
    :effect (and (cabin-at ?to) (not (cabin-at ?from))))
  (:action enter
    :parameters (?r - rider ?f - floor)
    :precondition (and (cabin-at ?f) (waiting ?r ?f))
    :effect (and (riding ?r) (not (waiting ?r ?f))))
  (:action leave
    :parameters (?r - rider ?f - floor)
    :precondition (and (cabin-at ?f) (riding ?r) (bound-for ?r ?f))
    :effect (and (arrived ?r) (not (riding ?r)))))
