"""A hotel with a busy lobby: a rule of your own against the standard ones and the optimum."""

import matplotlib.pyplot as plt

import sring

LOBBY = 0
SERVICE_FLOOR = (1, 5)


def lobby_first(cars, customers, site):
    """Always stop in the lobby. Skip the service floor if guests are waiting."""
    if site in SERVICE_FLOOR:
        return customers.sum() == 1
    return site == LOBBY or not cars[-1]


hotel = sring.hotel()
policies = {"greedy": "greedy", "balance": "balance", "mine": lobby_first, "optimal": "optimal"}
print(hotel)
print(hotel.compare(policies).round(3).to_string())
print(hotel.simulate(lobby_first).waiting_times().round(1))

figure, axes = plt.subplots(2, figsize=(9, 5.5), sharex=True, layout="constrained")
for ax, name in zip(axes, ("greedy", "optimal"), strict=True):
    hotel.simulate(name).plot(ax, start=600, steps=300).set_title(name, loc="left")
    ax.label_outer()
figure.savefig("sring_hotel.png", dpi=100)
