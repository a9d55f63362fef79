"""Tunes example_policy.py on half of the built-in kernels, and judges it on the other half.

It needs `pip install cmaes`, and writes to optbench-out/tuned.
"""

from pathlib import Path

import numpy as np
from cmaes import CMA
from example_policy import policy

import compiler_opt

SEEN = "^(bignum|edit_distance|interpreter|matrix_tile|parser|sorting_network)$"
WEIGHTS = {"broken_hints": 0.01, "hint": 0.01, "size": 0.0}
GENERATIONS = 5

score = compiler_opt.scorer("example_policy", filter=SEEN, counters=["cost"])
baseline = score()["cost"]  # Of LLVM's own heuristic.
optimiser = CMA(np.array(list(WEIGHTS.values())), sigma=0.1, seed=1)
best = (np.inf, WEIGHTS)
for _ in range(GENERATIONS):
    tried = []
    for _ in range(optimiser.population_size):
        point = optimiser.ask()
        weights = dict(zip(WEIGHTS, point.round(4).tolist(), strict=True))
        ratio = np.exp(np.log(score(policy, **weights)["cost"] / baseline).mean())
        tried.append((point, ratio))
        best = min(best, (ratio, weights), key=lambda each: each[0])
    optimiser.tell(tried)
    print(f"cost on the kernels it sees: {best[0] - 1:+.2%} with {best[1]}")

folder = Path("optbench-out/tuned")
folder.mkdir(parents=True, exist_ok=True)
model = f'advisor = "release"\nmodel = "{Path(__file__).resolve().with_name("example_policy.py")}"'
parameters = ", ".join(f"{name} = {value}" for name, value in best[1].items())
(folder / "unseen.toml").write_text(
    f'counters = ["cost", "instructions", "reloads", "time"]\nfilter = "^(?!{SEEN})"\n'
    f"[variants.base]\n[variants.untuned]\n{model}\n"
    f"[variants.tuned]\n{model}\nparameters = {{ {parameters} }}\n"
)
results = compiler_opt.run(folder / "unseen.toml", folder)
for name in ("untuned", "tuned"):
    print(f"{name}:", compiler_opt.compare(results["base"], results[name]).attrs["headline"])
