(define (problem logistics-2-2-2)
    (:domain logistics)
    (:objects parcel1 parcel2 - parcel l1-1 l1-2 l2-1 l2-2 - place plane1 - plane truck1
        truck2 - truck)
    (:init (has-runway l1-1) (has-runway l2-1) (stands-at plane1 l1-1) (stands-at truck1 l1-1)
        (stands-at truck2 l2-1) (stored-at parcel1 l2-2) (stored-at parcel2 l1-1) (street l1-1 l1-2)
        (street l1-2 l1-1) (street l2-1 l2-2) (street l2-2 l2-1))
    (:goal (and (stored-at parcel1 l1-2) (stored-at parcel2 l1-2)))
)
