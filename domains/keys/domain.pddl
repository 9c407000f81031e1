; Generated: edit strips_learn/simulators/domains/keys.pddl, then run domains/generate.py.
; A grid with locked doors. The agent carries one key, and each key opens one door.
(define (domain keys)
  (:requirements :strips :typing :negative-preconditions)
  (:types cell key)
  (:predicates
    (agent-at ?c - cell)
    (adjacent ?c ?d - cell)
    (shut ?c - cell)
    (opens ?k - key ?c - cell)
    (lies-at ?k - key ?c - cell)
    (carrying ?k - key)
    (hand-empty))
  (:action move
    :parameters (?from ?to - cell)
    :precondition (and (agent-at ?from) (adjacent ?from ?to) (not (shut ?to)))
    :effect (and (agent-at ?to) (not (agent-at ?from))))
  (:action take
    :parameters (?k - key ?c - cell)
    :precondition (and (agent-at ?c) (lies-at ?k ?c) (hand-empty))
    :effect (and (carrying ?k) (not (lies-at ?k ?c)) (not (hand-empty))))
  (:action leave
    :parameters (?k - key ?c - cell)
    :precondition (and (agent-at ?c) (carrying ?k))
    :effect (and (lies-at ?k ?c) (hand-empty) (not (carrying ?k))))
  (:action unlock
    :parameters (?k - key ?c ?door - cell)
    :precondition (and (agent-at ?c) (adjacent ?c ?door) (shut ?door) (carrying ?k) (opens ?k ?door))
    :effect (and (not (shut ?door)))))
