; Generated: edit strips_learn/simulators/domains/logistics.pddl, then run domains/generate.py.
; Trucks drive within a city, planes fly between airports, and both carry parcels.
(define (domain logistics)
  (:requirements :strips :typing :negative-preconditions :equality)
  (:types place parcel vehicle - object truck plane - vehicle)
  (:predicates
    (stands-at ?v - vehicle ?l - place)
    (stored-at ?p - parcel ?l - place)
    (inside ?p - parcel ?v - vehicle)
    (street ?l ?m - place)
    (has-runway ?l - place))
  (:action drive
    :parameters (?v - truck ?from ?to - place)
    :precondition (and (stands-at ?v ?from) (street ?from ?to))
    :effect (and (stands-at ?v ?to) (not (stands-at ?v ?from))))
  (:action fly
    :parameters (?v - plane ?from ?to - place)
    :precondition (and (stands-at ?v ?from) (has-runway ?to) (not (= ?from ?to)))
    :effect (and (stands-at ?v ?to) (not (stands-at ?v ?from))))
  (:action load
    :parameters (?p - parcel ?v - vehicle ?l - place)
    :precondition (and (stands-at ?v ?l) (stored-at ?p ?l))
    :effect (and (inside ?p ?v) (not (stored-at ?p ?l))))
  (:action unload
    :parameters (?p - parcel ?v - vehicle ?l - place)
    :precondition (and (stands-at ?v ?l) (inside ?p ?v))
    :effect (and (stored-at ?p ?l) (not (inside ?p ?v)))))
