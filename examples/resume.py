"""Stop a run, resume it from its file, then extend it.

Run it twice: the second time, nothing is evaluated again.
"""

import ctrlopt as co

SPACE = {"kp": co.Real(0.1, 50, log=True), "ti": (1, 100)}


def experiment(kp: float, ti: float) -> float:
    print(f"  evaluating kp = {kp:.3g}, ti = {ti:.3g}")
    return (kp - 4) ** 2 / kp + (ti / 30 - 1) ** 2


def end_of_shift(study: co.Study, trial: co.Trial) -> bool:
    return trial.number == 4


print("A run that stops early. Ctrl-C, a crash or a power cut would do as well.")
co.minimize(experiment, SPACE, budget=12, seed=0, store="resume.db", callback=end_of_shift)

print("The same call continues it.")
co.minimize(experiment, SPACE, budget=12, seed=0, store="resume.db")

print("A larger budget extends it.")
co.minimize(experiment, SPACE, budget=20, store="resume.db")

print("The file alone is enough to read it.")
print(co.Study.open("resume.db", readonly=True).result())
