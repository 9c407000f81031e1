; Generated: edit strips_learn/simulators/domains/plugs.pddl, then run domains/generate.py.
; Any plug fits any socket.
(define (domain plugs)
  (:requirements :strips :typing)
  (:types plug socket)
  (:predicates
    (loose ?p - plug)
    (vacant ?s - socket)
    (plugged ?p - plug ?s - socket))
  (:action connect
    :parameters (?p - plug ?s - socket)
    :precondition (and (loose ?p) (vacant ?s))
    :effect (and (plugged ?p ?s) (not (loose ?p)) (not (vacant ?s))))
  (:action disconnect
    :parameters (?p - plug ?s - socket)
    :precondition (and (plugged ?p ?s))
    :effect (and (loose ?p) (vacant ?s) (not (plugged ?p ?s)))))
