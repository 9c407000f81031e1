; Generated: edit strips_learn/simulators/domains/tiles.pddl, then run domains/generate.py.
; Tiles slide into the one gap of a grid.
(define (domain tiles)
  (:requirements :strips :typing)
  (:types cell tile)
  (:predicates
    (covers ?t - tile ?c - cell)
    (gap ?c - cell)
    (adjacent ?c ?d - cell))
  (:action slide
    :parameters (?t - tile ?from ?to - cell)
    :precondition (and (covers ?t ?from) (adjacent ?from ?to) (gap ?to))
    :effect (and (covers ?t ?to) (gap ?from) (not (covers ?t ?from)) (not (gap ?to)))))
