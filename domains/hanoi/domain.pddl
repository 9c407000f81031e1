; Generated: edit strips_learn/simulators/domains/hanoi.pddl, then run domains/generate.py.
; The towers of Hanoi: a disc rests on a peg or on a larger disc.
(define (domain hanoi)
  (:requirements :strips :typing)
  (:types support - object disc peg - support)
  (:predicates
    (on ?d - disc ?s - support)
    (top ?s - support)
    (fits-on ?d - disc ?s - support))
  (:action move
    :parameters (?d - disc ?from ?to - support)
    :precondition (and (top ?d) (on ?d ?from) (top ?to) (fits-on ?d ?to))
    :effect (and (on ?d ?to) (top ?from) (not (on ?d ?from)) (not (top ?to)))))
