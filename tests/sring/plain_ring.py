"""The S-Ring's definition, step by step, sharing no code with the package."""

import numpy as np


def step(cars, customers, i, arrival, take):
    """Change the two lists in place. Returns whether a call was served."""
    j = (i + 1) % len(cars)
    customers[i] |= int(arrival)
    if not cars[i]:
        return False
    if customers[i] and (cars[j] or take(cars[i:] + cars[:i], customers[i:] + customers[:i], i)):
        customers[i] = 0
        return True
    if not cars[j]:
        cars[i], cars[j] = 0, 1
    return False


def history(ring, take):
    """Cars and customers after 0, 1, ... steps, and (step, site) of each service."""
    cars, customers = [int(i < ring.cars) for i in range(ring.sites)], ring.customers.tolist()
    rows, served = [cars + customers], []
    for t, arrival in enumerate(ring.arrivals):
        if step(cars, customers, -t % ring.sites, arrival, take):
            served.append((t, -t % ring.sites))
        rows.append(cars + customers)
    return *np.hsplit(np.array(rows), 2), served


def cost(ring, take):
    return (history(ring, take)[1][1:].sum(axis=0) * ring.importance).sum() / ring.steps


def score(weights, cars, customers, site):
    total = 0.0
    own_site = [i == site for i in range(len(cars))]
    for weight, bit in zip(weights, cars + customers + own_site, strict=False):
        total += float(weight) * bit
    return total


def perceptron(weights):
    return lambda *situation: score(weights, *situation) > 0


def mlp(weights, hidden):
    layer = np.reshape(weights[: -hidden - 1], (hidden, -1))

    def take(*situation):
        total = 0.0
        for row, output in zip(layer, weights[-hidden - 1 : -1], strict=True):
            total += output * max(score(row, *situation), 0)
        return total + weights[-1] > 0

    return take


def passengers(ring, take):
    """(site, step of arrival, wait, served) of each passenger, from a queue at each site."""
    cars, customers = [int(i < ring.cars) for i in range(ring.sites)], ring.customers.tolist()
    queues, rows = [[0] * bit for bit in customers], []
    for t, arrival in enumerate(ring.arrivals):
        site = -t % ring.sites
        queues[site] += [t] * int(arrival)
        if step(cars, customers, site, arrival, take):
            rows += [(site, came, t - came, True) for came in queues[site]]
            queues[site] = []
    for site, queue in enumerate(queues):
        rows += [(site, came, ring.steps - came, False) for came in queue]
    return sorted(rows)
