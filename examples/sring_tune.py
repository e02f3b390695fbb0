"""Tune one elevator policy for a whole working day, and compare it on days that it never saw."""

import sring

office = sring.Ring.from_floors(8, cars=3)
patterns = ["up-peak", "lunch", "down-peak"]
tuned = office.tune(traffic=patterns, cost="squared", budget=36)
print(tuned)

rivals = {"tuned": tuned.policy, "balance": "balance", "greedy": "greedy"}
table = office.compare(rivals, traffic=patterns, cost="p95", against="balance")
print(table[["cost", "stderr", "excess", "excess_stderr"]].round(1))
table.to_csv("sring_p95.csv")

office.plot_waits(rivals, traffic=patterns).savefig("sring_waits.png", dpi=100)
