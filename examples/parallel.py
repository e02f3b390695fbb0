"""Four simulations at once, with a simulator that hangs at high gains."""

import time

import ctrlopt as co


def simulate(kp: float, ki: float) -> float:
    time.sleep(3600 if kp > 8 else 0.3)
    return (kp - 3) ** 2 + 10 * (ki - 0.5) ** 2


space = {"kp": (0, 10), "ki": (0, 2)}
result = co.minimize(simulate, space, budget=24, workers=4, timeout=2, seed=0)

print(result)
print(result.history.query("state == 'failed'")[["kp", "ki", "reason"]].to_string())
