% One lifted STRIPS domain, and for each graph an instance whose state graph it is.
%
% Input, the graphs. Graphs, nodes and edges are numbers, labels are strings.
%   node(Graph, Node)
%   edge(Edge, Source, Label, Target)  An edge that was not followed has a target of its own, which is
%                                      ambiguous and unexpanded.
%   initial(Node), goal(Node), nongoal(Node)
%   ambiguous(Node)                    It may be the same state as another node.
%   unexpanded(Node)                   It may have applicable actions that are no edges.
%   exhausted(Node, Label)             At this unexpanded node, each applicable action of the label is an edge.
% Input, the bounds. A schema is (Label, Number). Slots, predicates, types and objects count from 1.
%   schema(Schema), slot(Slot), predicate(Predicate, Arity), type(Type), number(Object)
%   binding(Binding), puts(Binding, Slot, Object)   All assignments of objects to the slots.
%   most(effects | statics | predicates, Bound)
% Input, the structural assumptions.
%   tight(Predicate)                   Its effects change their atom.
%   functional(Predicate)              It is binary, and a partial function of its first argument.
%   inverse(Label, Label)              The two undo each other with the same arguments.
%   symmetric(slots | predicates | signs)   No user rule distinguishes them, so their order may be fixed.
%
% Output, the domain. Slots and Objects are tuples, and a Sign is true or false.
%   present(Schema), parameter(Schema, Slot, Type), place(Predicate, Position, Type)
%   precondition(Schema, Predicate, Slots, Sign), effect(Schema, Predicate, Slots, Sign)
%   static(Schema, Slots)              A precondition on a static predicate of its own.
% Output, the instances.
%   object(Graph, Type, Object), fact(Graph, Schema, Slots, Objects), holds(Node, Predicate, Objects)
%   uses(Edge, Schema), argument(Edge, Slot, Object)

#defined edge/4. #defined goal/1. #defined nongoal/1. #defined ambiguous/1. #defined unexpanded/1.
#defined schema/1. #defined slot/1. #defined tight/1. #defined functional/1. #defined inverse/2.
#defined puts/3. #defined symmetric/1. #defined exhausted/2.

% ---- Tuples

sign(true; false).
opposite(true, false; false, true).

slots((), 0).
slots((X,), 1) :- slot(X).
slots((X, Y), 2) :- slot(X), slot(Y), X != Y.
slots((X, Y, Z), 3) :- slots((X, Y), 2), slot(Z), Z != X, Z != Y, predicate(_, 3).
item((X,), 1, X) :- slots((X,), 1).
item((X, Y), 1, X; (X, Y), 2, Y) :- slots((X, Y), 2).
item((X, Y, Z), 1, X; (X, Y, Z), 2, Y; (X, Y, Z), 3, Z) :- slots((X, Y, Z), 3).
lifted(P, Slots) :- predicate(P, Arity), slots(Slots, Arity).
group((X,)) :- slot(X).
group((X, Y)) :- slot(X), slot(Y), X < Y.

% What a slot, or a tuple of them, becomes once X and X + 1 are swapped.
exchange(X, X, X + 1; X, X + 1, X) :- slot(X), slot(X + 1).
exchange(X, Y, Y) :- slot(X), slot(Y), Y != X, Y != X + 1.
exchanged(X, Slots, Image) :- slot(X), slot(X + 1), slots(Slots, Arity), slots(Image, Arity),
                              exchange(X, Y, Z) : item(Slots, I, Y), item(Image, I, Z).

% The objects that an edge or a binding puts into a tuple of slots.
gives(E, X, O) :- argument(E, X, O).
gives(B, X, O) :- puts(B, X, O).
fills(A, (), ()) :- edge(A, _, _, _).
fills(A, (), ()) :- binding(A).
fills(A, (X,), (O,)) :- gives(A, X, O).
fills(A, (X, Y), (O, Q)) :- slots((X, Y), 2), gives(A, X, O), gives(A, Y, Q).
fills(A, (X, Y, Z), (O, Q, R)) :- slots((X, Y, Z), 3), fills(A, (X, Y), (O, Q)), gives(A, Z, R).
tuple(Slots, Objects) :- binding(B), fills(B, Slots, Objects).
atom(P, Objects) :- lifted(P, Slots), tuple(Slots, Objects).

% ---- Schemas

present((Label, 1)) :- schema((Label, 1)).
{ present((Label, K + 1)) } :- present((Label, K)), schema((Label, K + 1)).
{ parameter(S, X, T) : type(T) } 1 :- present(S), slot(X).
{ effect(S, P, Slots, Sign) : sign(Sign) } 1 :- present(S), lifted(P, Slots).
{ precondition(S, P, Slots, Sign) : sign(Sign) } 1 :- present(S), lifted(P, Slots).
{ static(S, Slots) } :- present(S), group(Slots).
{ place(P, I, T) : type(T) } = 1 :- changing(P), predicate(P, Arity), I = 1..Arity.

active(S, X) :- parameter(S, X, _).
changing(P) :- effect(_, P, _, _).
mentions(S, P, Slots) :- effect(S, P, Slots, _).
mentions(S, P, Slots) :- precondition(S, P, Slots, _).

% Literals are well typed, no effect is a no-op, and each parameter occurs in a changing atom.
:- mentions(_, P, _), not changing(P).
:- mentions(S, P, Slots), item(Slots, I, X), place(P, I, T), not parameter(S, X, T).
:- static(S, Slots), item(Slots, _, X), not active(S, X).
:- effect(S, P, Slots, Sign), precondition(S, P, Slots, Sign).
:- active(S, X), not mentions(S, P, Slots) : lifted(P, Slots), item(Slots, _, X).
:- active(S, X + 1), slot(X), not active(S, X).

:- most(effects, K), schema(S), #count { P, Slots : effect(S, P, Slots, _) } > K.
:- most(statics, K), schema(S), #sum { Arity, Slots : static(S, Slots), slots(Slots, Arity) } > K.
:- most(predicates, K), #count { P : changing(P) } > K.

% ---- Each edge is an applicable ground action that yields its target

{ holds(N, P, Objects) } :- node(_, N), atom(P, Objects), changing(P).
value(N, P, Objects, true) :- holds(N, P, Objects).
value(N, P, Objects, false) :- node(_, N), atom(P, Objects), not holds(N, P, Objects).

{ uses(E, (Label, K)) : present((Label, K)) } = 1 :- edge(E, _, Label, _).
{ argument(E, X, O) : number(O) } = 1 :- edge(E, _, _, _), slot(X).
:- present(S), not uses(_, S).

:- edge(E, N, _, _), uses(E, S), precondition(S, P, Slots, Sign), fills(E, Slots, Objects),
   not value(N, P, Objects, Sign).
sets(E, P, Objects, Sign) :- uses(E, S), effect(S, P, Slots, Sign), fills(E, Slots, Objects).
:- edge(E, _, _, M), sets(E, P, Objects, Sign), not value(M, P, Objects, Sign).
:- edge(E, N, _, M), value(M, P, Objects, Sign), not value(N, P, Objects, Sign),
   not sets(E, P, Objects, Sign).

% An instance has just the objects and static facts that its edges need.
step(G, E) :- node(G, N), edge(E, N, _, _).
names(E, X, T, O) :- uses(E, S), parameter(S, X, T), argument(E, X, O).
object(G, T, O) :- step(G, E), names(E, _, T, O).
fact(G, S, Slots, Objects) :- step(G, E), uses(E, S), static(S, Slots), fills(E, Slots, Objects).

% Parameters of one type name different objects. A slot that is no parameter holds object 1.
barred(G, S, Slots, Objects) :- node(G, _), static(S, Slots), tuple(Slots, Objects),
                                not fact(G, S, Slots, Objects).
barred(G, S, (X,), (O,)) :- node(G, _), parameter(S, X, T), number(O), not object(G, T, O).
barred(G, S, (X,), (O,)) :- node(G, _), schema(S), slot(X), not active(S, X), number(O), O > 1.
barred(G, S, (X, Y), (O, O)) :- node(G, _), parameter(S, X, T), parameter(S, Y, T), X < Y, number(O).
:- step(G, E), uses(E, S), barred(G, S, Slots, Objects), fills(E, Slots, Objects).

% ---- Each applicable ground action is an edge

expanded(G, N) :- node(G, N), not unexpanded(N).
exhaustive(G, N, S) :- expanded(G, N), schema(S).
exhaustive(G, N, (Label, K)) :- node(G, N), exhausted(N, Label), schema((Label, K)).
fails(N, S, Slots, Objects) :- exhaustive(G, N, S), barred(G, S, Slots, Objects).
fails(N, S, Slots, Objects) :- exhaustive(_, N, S), precondition(S, P, Slots, Sign), tuple(Slots, Objects),
                               not value(N, P, Objects, Sign).
taken(N, S, B) :- edge(E, N, _, _), uses(E, S), binding(B), argument(E, X, O) : puts(B, X, O).
:- exhaustive(_, N, S), present(S), binding(B), not taken(N, S, B),
   not fails(N, S, Slots, Objects) : fills(B, Slots, Objects).

% ---- Different nodes are different states

% Expanded nodes with different numbers of edges of some label differ anyway.
degree(N, Label, K) :- expanded(_, N), schema((Label, 1)), K = #count { E : edge(E, N, Label, _) }.
unlike(N, M) :- degree(N, Label, K), degree(M, Label, J), K != J.
apart(N, M) :- node(G, N), node(G, M), N < M, not ambiguous(N), not ambiguous(M), not unlike(N, M).

% Even an ambiguous node differs from its neighbours, and from its siblings under one label.
apart(N, M) :- edge(_, N, _, M), N < M.
apart(N, M) :- edge(_, M, _, N), N < M.
apart(N, M) :- edge(_, Source, Label, N), edge(_, Source, Label, M), N < M.
differ(N, M) :- apart(N, M), value(N, P, Objects, Sign), not value(M, P, Objects, Sign).
:- apart(N, M), not differ(N, M).

% ---- Goals: the literals that hold at all goal nodes should hold together nowhere else

at_some_goal(G, P, Objects, Sign) :- node(G, N), goal(N), value(N, P, Objects, Sign).
ruled_out(N) :- node(G, N), nongoal(N), value(N, P, Objects, Sign), not at_some_goal(G, P, Objects, Sign).
inexpressible(G) :- node(G, N), nongoal(N), not ruled_out(N).

% ---- Cost, the highest priority first

#minimize { 0@Priority : Priority = 1..6 }.
#minimize { 1@6, G : inexpressible(G) }.
#minimize { 1@5, S, X : active(S, X) }.
#minimize { 1 + Arity@4, P : changing(P), predicate(P, Arity) }.
#minimize { Arity@3, S, Slots : static(S, Slots), slots(Slots, Arity) }.
#minimize { 1@2, S, P, Slots : effect(S, P, Slots, _) }.
#minimize { 1@1, S, P, Slots : precondition(S, P, Slots, _); 1@1, S, Slots : static(S, Slots) }.

% ---- Structural assumptions

:- tight(P), effect(S, P, Slots, Sign), opposite(Sign, Before), not precondition(S, P, Slots, Before).
:- functional(P), node(_, N), number(O), 2 { holds(N, P, (O, Q)) : number(Q) }.

% A label that undoes itself does so with its first two arguments exchanged.
mirror(A, B, Slots, Slots) :- inverse(A, B), A != B, slots(Slots, _).
mirror(A, A, Slots, Image) :- inverse(A, A), exchanged(1, Slots, Image).
:- inverse(A, A), not active((A, 1), 2).
:- mirror(A, B, (X,), (Y,)), parameter((A, 1), X, T), not parameter((B, 1), Y, T).
:- mirror(A, B, Slots, Image), effect((A, 1), P, Slots, Sign), opposite(Sign, Back),
   not effect((B, 1), P, Image, Back).
:- mirror(A, B, (X,), (Y,)), edge(E, N, A, M), edge(F, M, B, N), argument(E, X, O), not argument(F, Y, O).

% ---- Symmetry breaking among models that differ only in numbering

% Types and objects are numbered in the order in which they first occur.
:- parameter(S, X, T + 1), type(T), not parameter(R, Y, T) : schema(R), slot(Y), (R, Y) < (S, X).
named(E, T, O) :- names(E, _, T, O).
named(E + 1, T, O) :- named(E, T, O), step(G, E), step(G, E + 1).
earlier(E + 1, T, O) :- named(E, T, O), step(G, E), step(G, E + 1).
:- names(E, X, T, O + 1), number(O), not earlier(E, T, O), not names(E, Y, T, O) : slot(Y), Y < X.

% No renaming makes the effects lexicographically greater.
option((S, P, Slots, Sign)) :- schema(S), lifted(P, Slots), sign(Sign).
chosen((S, P, Slots, Sign)) :- effect(S, P, Slots, Sign).
alike(P, P + 1) :- predicate(P, Arity), predicate(P + 1, Arity),
                   { tight(P); tight(P + 1) } != 1, { functional(P); functional(P + 1) } != 1.
renames((predicates, P), (S, P, Slots, Sign), (S, Q, Slots, Sign)) :- option((S, P, Slots, Sign)), alike(P, Q).
renames((signs, P), (S, P, Slots, false), (S, P, Slots, true)) :- option((S, P, Slots, _)), not functional(P).
renames((slots, (S, X)), (S, P, Slots, Sign), (S, P, Image, Sign)) :-
    option((S, P, Slots, Sign)), exchanged(X, Slots, Image), Slots < Image, S = (A, _), not follower(A),
    not inverse(A, A) : X = 2.
follower(B) :- inverse(A, B), A < B.
ahead(R, A) :- renames(R, A, B), chosen(A), not chosen(B).
:- renames(R, A, B), R = (Kind, _), symmetric(Kind), chosen(B), not chosen(A),
   not ahead(R, C) : renames(R, C, _), C < A.

#heuristic argument(E, X, O) : edge(E, _, _, _), slot(X), number(O). [4, factor]
#heuristic effect(S, P, Slots, Sign) : option((S, P, Slots, Sign)). [4, factor]

#show present/1. #show parameter/3. #show place/3. #show precondition/4. #show effect/4. #show static/2.
#show object/3. #show fact/4. #show holds/3.
