"""Tune an elevator policy in 100 simulated days, and see how far it is from the best possible."""

import ctrlopt as co
import sring

ring = sring.Ring(sites=6, cars=2, p=0.3)
result = co.minimize(ring.problem(), budget=100, method="spo", seed=0)
print(result.summary())

rivals = {"tuned": result.x, "greedy": "greedy", "balance": "balance", "optimal": "optimal"}
print(ring.compare(rivals).round(3).to_string())

ring.simulate(result.x).plot().figure.savefig("sring_tuned.png", dpi=120)
