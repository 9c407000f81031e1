; Generated: edit strips_learn/simulators/domains/pile.pddl, then run domains/generate.py.
; Plates go onto one pile and come off it, last in, first out.
(define (domain pile)
  (:requirements :strips :typing)
  (:types item)
  (:predicates
    (spare ?x - item)
    (uppermost ?x - item)
    (rests-on ?x ?y - item))
  (:action push
    :parameters (?x ?under - item)
    :precondition (and (spare ?x) (uppermost ?under))
    :effect (and (rests-on ?x ?under) (uppermost ?x) (not (spare ?x)) (not (uppermost ?under))))
  (:action pop
    :parameters (?x ?under - item)
    :precondition (and (uppermost ?x) (rests-on ?x ?under))
    :effect (and (spare ?x) (uppermost ?under) (not (rests-on ?x ?under)) (not (uppermost ?x)))))
