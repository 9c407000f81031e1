"""Write a 20x20 grid with 30 packages, in the vocabulary that the tutorial learns: city.py FILE"""

import sys
from itertools import product
from pathlib import Path
from random import Random

random = Random(0)
cells = {(x, y): f"c{x}-{y}" for x, y in product(range(20), repeat=2)}
packages = [f"box{number}" for number in range(30)]

init = ["(agent-at c0-0)"]
init += [f"(at {package} {random.choice(list(cells.values()))})" for package in packages]
for (x, y), (u, v) in product(cells, repeat=2):
    if abs(x - u) + abs(y - v) == 1:
        init.append(f"(adjacent {cells[x, y]} {cells[u, v]})")
goal = [f"(at {package} c9-9)" for package in packages]

Path(sys.argv[1]).write_text(f"""(define (problem city) (:domain learned)
  (:objects {" ".join(cells.values())} - cell {" ".join(packages)} - package)
  (:init {" ".join(init)})
  (:goal (and {" ".join(goal)})))
""")
