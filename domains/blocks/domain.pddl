; Generated: edit strips_learn/simulators/domains/blocks.pddl, then run domains/generate.py.
; The blocks world with no arm: a block moves in one step.
(define (domain blocks)
  (:requirements :strips :typing :negative-preconditions :equality)
  (:types block)
  (:predicates
    (on ?x ?y - block)
    (on-table ?x - block)
    (clear ?x - block))
  (:action stack
    :parameters (?x ?to - block)
    :precondition (and (clear ?x) (on-table ?x) (clear ?to) (not (= ?x ?to)))
    :effect (and (on ?x ?to) (not (on-table ?x)) (not (clear ?to))))
  (:action unstack
    :parameters (?x ?from - block)
    :precondition (and (clear ?x) (on ?x ?from))
    :effect (and (on-table ?x) (clear ?from) (not (on ?x ?from))))
  (:action move
    :parameters (?x ?from ?to - block)
    :precondition (and (clear ?x) (on ?x ?from) (clear ?to) (not (= ?x ?to)))
    :effect (and (on ?x ?to) (clear ?from) (not (on ?x ?from)) (not (clear ?to)))))
