; An agent on a grid carries packages, one at a time.
(define (domain delivery)
  (:requirements :strips :typing)
  (:types cell package)
  (:predicates
    (agent-at ?c - cell)
    (adjacent ?c ?d - cell)
    (at ?p - package ?c - cell)
    (holding ?p - package)
    (hand-empty))
  (:action move
    :parameters (?from ?to - cell)
    :precondition (and (agent-at ?from) (adjacent ?from ?to))
    :effect (and (agent-at ?to) (not (agent-at ?from))))
  (:action pick
    :parameters (?p - package ?c - cell)
    :precondition (and (agent-at ?c) (at ?p ?c) (hand-empty))
    :effect (and (holding ?p) (not (at ?p ?c)) (not (hand-empty))))
  (:action drop
    :parameters (?p - package ?c - cell)
    :precondition (and (agent-at ?c) (holding ?p))
    :effect (and (at ?p ?c) (hand-empty) (not (holding ?p)))))
