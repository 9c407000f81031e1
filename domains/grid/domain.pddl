; Generated: edit strips_learn/simulators/domains/grid.pddl, then run domains/generate.py.
; An agent walks a grid, and its place is a column and a row.
(define (domain grid)
  (:requirements :strips :typing)
  (:types column row)
  (:predicates
    (in-column ?c - column)
    (in-row ?r - row)
    (left-of ?c ?d - column)
    (below ?r ?s - row))
  (:action right
    :parameters (?from ?to - column)
    :precondition (and (in-column ?from) (left-of ?from ?to))
    :effect (and (in-column ?to) (not (in-column ?from))))
  (:action left
    :parameters (?from ?to - column)
    :precondition (and (in-column ?from) (left-of ?to ?from))
    :effect (and (in-column ?to) (not (in-column ?from))))
  (:action up
    :parameters (?from ?to - row)
    :precondition (and (in-row ?from) (below ?from ?to))
    :effect (and (in-row ?to) (not (in-row ?from))))
  (:action down
    :parameters (?from ?to - row)
    :precondition (and (in-row ?from) (below ?to ?from))
    :effect (and (in-row ?to) (not (in-row ?from)))))
