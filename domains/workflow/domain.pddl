; Generated: edit strips_learn/simulators/domains/workflow.pddl, then run domains/generate.py.
; One worker does jobs, each of which waits for one earlier job.
(define (domain workflow)
  (:requirements :strips :typing)
  (:types job)
  (:predicates
    (pending ?j - job)
    (running ?j - job)
    (done ?j - job)
    (waits-for ?j ?k - job)
    (worker-free))
  (:action start
    :parameters (?j ?earlier - job)
    :precondition (and (pending ?j) (waits-for ?j ?earlier) (done ?earlier) (worker-free))
    :effect (and (running ?j) (not (pending ?j)) (not (worker-free))))
  (:action finish
    :parameters (?j - job)
    :precondition (and (running ?j))
    :effect (and (done ?j) (worker-free) (not (running ?j)))))
