"""The jobs that `benchmarks.everything` times. Each takes a size, and imports what a user would.

No method or default was tuned on these functions and plants.
"""

from pathlib import Path


def valley(x):
    """A bent, rippled valley with its floor off the centre of [-2, 3]^d."""
    import numpy as np

    z = np.asarray(x) - 1.3 * np.sin(np.arange(len(x)) + 0.4)
    bend = np.sum((z[1:] - 0.35 * z[:-1] ** 2) ** 2 / np.arange(1, len(z)))
    return float(3 * bend + z @ z / 4 + 0.2 * np.sum(1 - np.cos(4 * z)))


def search(budget, function=valley, dimension=6, **options):
    import ctrlopt as co

    space = [(-2, 3)] * dimension
    return co.minimize(function, space, budget=budget, seed=0, progress=False, **options)


def search_with_forest(budget):
    import ctrlopt as co

    search(budget, method=co.SPO(surrogate="forest"))


def search_with_noise(budget):
    import numpy as np

    rng = np.random.default_rng(0)
    search(budget, lambda x: valley(x) + rng.normal(0, 0.3), noisy=True)


def search_with_signal(budget):
    import numpy as np

    import ctrlopt as co

    t = np.linspace(0, 3, 300)
    wanted = np.exp(-t) * np.cos(3 * t) + 0.1 * np.sqrt(t)

    def mismatch(x):
        curve = x[0] * np.exp(-(x[1] ** 2) * t) * np.cos(x[2] * t) + np.polyval(x[3:], t / 3)
        return co.Outcome(residuals=curve - wanted, constraints=[x[0] + x[2] - 3.5, 0.1 - x[3]])

    search(budget, mismatch)


def write_runs(rows):
    import numpy as np

    points = np.random.default_rng(0).uniform(-2, 3, (rows, 6))
    table = np.column_stack([points, [valley(x) for x in points]])
    np.savetxt("runs.csv", table, delimiter=",", header="x0,x1,x2,x3,x4,x5,cost", comments="")


def write_study(trials):
    search(trials, method="random", store="study.db")


def reopen_study(_):
    import ctrlopt as co

    co.Study.open("study.db", readonly=True).result().history  # noqa: B018


def importance(_):
    import ctrlopt as co

    str(co.importance("runs.csv"))


def report(_):
    import ctrlopt as co

    co.Study.open("study.db", readonly=True).result().report("report.html")


def compare(repeats):
    import ctrlopt as co

    str(co.compare(valley, ["auto", "de", "gsa"], 50, repeats, space=[(-2, 3)] * 4))


def lags(order):
    """Lags of 9, 4.5, 3, ... time units in a row."""
    import control as ct
    import numpy as np

    rates = np.arange(1, order + 1) / 9
    a = np.diag(-rates) + np.diag(rates[1:], -1)
    return ct.ss(a, 1.7 * rates[0] * np.eye(order, 1), np.eye(1, order, order - 1), 0)


def tune_high_order(order):
    from ctrlopt.tuning import PID, Ms, Overshoot, Plant, tune

    tune(Plant(lags(order), delay=2.3), PID(n=8), subject_to=[Ms() <= 1.7, Overshoot() < 8])


def tune_coupled(loops):
    import control as ct
    import numpy as np

    from ctrlopt.tuning import PI, Decentralised, Ms, Plant, tune

    rng = np.random.default_rng(0)
    gains = np.eye(loops) + rng.uniform(-0.7, 0.7, (loops, loops)) / loops
    den = [[[lag, 1] for lag in row] for row in rng.uniform(6, 20, (loops, loops))]
    delay = rng.uniform(0.5, 3, (loops, loops)).round(1)
    plant = Plant(ct.tf(gains[..., None].tolist(), den), delay=delay)
    tune(plant, Decentralised([PI() for _ in range(loops)]), subject_to=[Ms() <= 1.7])


def tune_nonlinear(points):
    import numpy as np

    from ctrlopt.tuning import PI, NonlinearPlant, Overshoot, SettlingTime, tune

    def radiating(temperature, power):
        return (3 * power - 0.4 * temperature - 2e-4 * temperature**4) / 25

    plant = NonlinearPlant(radiating, operating_points=np.linspace(5, 20, points))
    tune(plant, PI(limits=(0, 25)), subject_to=[Overshoot() < 5, SettlingTime() < 30])


def family(plants):
    """(gain, slow lag, fast lag, delay) of each plant."""
    import numpy as np

    low, high = [1.1, 14, 2, 1.5], [1.9, 26, 5, 4]
    return np.random.default_rng(0).uniform(low, high, (plants, 4)).round(2).tolist()


def tune_family(count):
    from ctrlopt.tuning import PI, Ms, Overshoot, Plant, tune

    plants = [Plant(([k], [a * b, a + b, 1]), delay=delay) for k, a, b, delay in family(count)]
    tune(plants, PI(), subject_to=[Ms() <= 1.7, Overshoot() < 15])


def write_spec(plants):
    text = 'subject_to = ["Ms <= 1.7", "Overshoot < 15"]\n'
    text += '[controller]\ntype = "PI"\n[current]\nkc = 0.3\nti = 25\n'
    table = "[plant]" if plants == 1 else "[[plant]]"
    for gain, slow, fast, delay in family(plants):
        text += f"{table}\ngain = {gain}\ntime_constants = [{slow}, {fast}]\ndelay = {delay}\n"
    Path("loop.toml").write_text(text)


def tune_structure(order):
    import control as ct

    from ctrlopt.tuning import Ms, Structure, tune

    s = ct.tf("s")
    structure = Structure(
        lambda k, slow, fast: k * (slow * s + 1) * (fast * s + 1) / (s * (0.6 * s + 1)),
        {"k": (0.002, 0.5), "slow": (2, 30), "fast": (0.3, 10)},
    )
    tune(lags(order), structure, subject_to=[Ms() <= 1.7])


def write_log(rows, name="log.csv"):
    """A step test of 900 s, saved with semicolons and decimal commas."""
    import numpy as np
    import pandas as pd

    t = np.linspace(0, 900, rows)
    rise = -np.expm1(-np.maximum(t - 83, 0) / 110)
    noise = np.random.default_rng(0).normal(0, 0.1, rows)
    columns = {"time": t, "SP": 35.0 + 18 * (t >= 70), "PV": 35 + 18 * rise + noise}
    log = pd.DataFrame({**columns, "OP": 20.0 + 25 * (t >= 70)}).round({"time": 6, "PV": 2})
    log.to_csv(name, sep=";", decimal=",", index=False)


def read_log(_):
    from ctrlopt.files import read_table

    read_table("log.csv", ["time", "SP", "PV", "OP"]).frame()


def write_rig(runs, **settings):
    import numpy as np

    import ctrlopt as co

    parameters = {"kc": {"present": 2.0}, "ti": {"present": 160.0}}
    settings = settings or {"abort": ["force <= 9"]}
    rig = co.Rig.create(store="rig.db", parameters=parameters, budget=2 * runs + 9, **settings)
    rng = np.random.default_rng(0)
    for _ in range(runs):
        applied = {"kc": rng.uniform(1, 6), "ti": rng.uniform(60, 300)}
        cost = 5 + valley(np.log([applied["kc"], applied["ti"] / 60])) + rng.normal(0, 0.05)
        rig.tell(cost, measured={"force": applied["kc"] + rng.normal(0, 0.05)}, applied=applied)


def write_rig_and_log(rows):
    write_rig(0, horizon=600, abort=["Overshoot < 15"])
    write_log(rows)


def ring_costs(policies):
    import numpy as np

    import sring

    sring.Ring(p=0.27).cost(np.random.default_rng(0).uniform(-1, 1, (policies, 12)))


def ring_exact(sites):
    import sring

    ring = sring.Ring(sites=sites, cars=2, p=0.17)
    ring.exact_cost("balance")
    ring.optimal_policy()
