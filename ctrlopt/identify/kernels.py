"""The compiled loops of the likelihood. Each works on a batch of models, one a row."""

import math

import numpy as np

from ctrlopt.compiled import kernel

MAX_ORDER = 3
_HELD = MAX_ORDER  # The held input follows the states in z = (x, u).
# A wait of n ticks is one transition for each digit of n in base 16.
_DIGIT_BITS = 4
_BASE = 1 << _DIGIT_BITS
# exp(M) is a Taylor series at M / 2¹², squared 12 times. That suits lags down to 1/16 tick.
_SQUARINGS = 12
_TAYLOR_TERMS = 4
# Waits that differ by less than this share are equal but for rounding.
_SAME_WAIT = 1e-6


@kernel
def _compose(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """(I + first)(I + second) - I. Leaving I out keeps the digits of slow poles."""
    for i in range(MAX_ORDER):
        for j in range(MAX_ORDER + 1):
            total = first[i, j] + second[i, j]
            for k in range(MAX_ORDER):
                total += first[i, k] * second[k, j]
            out[i, j] = total


@kernel
def _one_tick(den: np.ndarray, order: int, out: np.ndarray) -> None:
    """exp(M) - I, where z' = M z is 1 / den(s) in companion form with its input held."""
    scale = 0.5**_SQUARINGS
    rates = np.zeros((MAX_ORDER, MAX_ORDER + 1))
    for i in range(order):
        rates[order - 1, i] = -scale * den[i] / den[order]
    for i in range(order - 1):
        rates[i, i + 1] = scale
    rates[order - 1, _HELD] = scale / den[order]

    series = np.zeros((MAX_ORDER, MAX_ORDER + 1))
    for term in range(_TAYLOR_TERMS, 0, -1):  # Horner's rule: E ← M (I + E) / term.
        for i in range(MAX_ORDER):
            for j in range(MAX_ORDER + 1):
                total = rates[i, j]
                for k in range(MAX_ORDER):
                    total += rates[i, k] * series[k, j]
                out[i, j] = total / term
        _copy(out, series)
    for _ in range(_SQUARINGS):
        _compose(series, series, out)
        _copy(out, series)


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(MAX_ORDER):
        for j in range(MAX_ORDER + 1):
            target[i, j] = source[i, j]


@kernel
def _fill_transitions(den: np.ndarray, order: int, table: np.ndarray) -> None:
    """Row 16 p + d of the table becomes exp(M d 16ᵖ) - I."""
    _one_tick(den, order, table[1])
    for first in range(1, len(table), _BASE):
        if first > 1:
            _compose(table[first - 2], table[first - _BASE], table[first])
        for row in range(first + 1, first + _BASE - 1):
            _compose(table[row - 1], table[first], table[row])


@kernel(inline="always")
def _advance(
    table: np.ndarray, ticks: int, a: float, b: float, c: float, u: float
) -> tuple[float, float, float]:
    """The states (a, b, c) after so many ticks with the input u."""
    place = 0
    while ticks:
        digit = ticks & (_BASE - 1)
        if digit:
            k = place + digit
            da = table[k, 0, 0] * a + table[k, 0, 1] * b + table[k, 0, 2] * c + table[k, 0, 3] * u
            db = table[k, 1, 0] * a + table[k, 1, 1] * b + table[k, 1, 2] * c + table[k, 1, 3] * u
            dc = table[k, 2, 0] * a + table[k, 2, 1] * b + table[k, 2, 2] * c + table[k, 2, 3] * u
            a, b, c = a + da, b + db, c + dc
        ticks >>= _DIGIT_BITS
        place += _BASE
    return a, b, c


@kernel(fastmath=True)
def simulate(
    num: np.ndarray,
    den: np.ndarray,
    delay: np.ndarray,
    knots: np.ndarray,
    levels: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    """The responses of num(s) exp(-delay s) / den(s) from rest, shape (models, times).

    Times are in ticks. The response is exact at whole ticks and a straight line between them. Its
    cost grows with the number of knots and times, however far apart they are.

    Args:
        num, den: Shapes (models, 3) and (models, 4), lowest power first, strictly proper.
        knots, levels: From each knot, a whole tick, the input holds its level. Before, it is 0.
            The levels have one row for all models, or one for each.
    """
    places = 1
    while _BASE**places <= times[-1] - delay.min() - knots[0]:
        places += 1
    table = np.zeros((places * _BASE, MAX_ORDER, MAX_ORDER + 1))
    out = np.zeros((len(den), len(times)))
    for model in range(len(den)):
        order = MAX_ORDER
        while den[model, order] == 0:
            order -= 1
        _fill_transitions(den[model], order, table)
        by_a, by_b, by_c = num[model, 0], num[model, 1], num[model, 2]
        held = levels[min(model, len(levels) - 1)]
        a = b = c = 0.0
        knot = 0
        for k in range(len(times)):
            time = times[k] - delay[model]
            if time <= knots[0]:
                continue
            while knot + 1 < len(knots) and knots[knot + 1] <= time:
                a, b, c = _advance(table, knots[knot + 1] - knots[knot], a, b, c, held[knot])
                knot += 1
            tick = math.floor(time)
            p, q, r = _advance(table, tick - knots[knot], a, b, c, held[knot])
            before = by_a * p + by_b * q + by_c * r
            p, q, r = _advance(table, 1, p, q, r, held[knot])
            after = by_a * p + by_b * q + by_c * r
            out[model, k] = before + (time - tick) * (after - before)
    return out


@kernel
def move_valve(
    rate: np.ndarray,
    backlash: np.ndarray,
    floor: np.ndarray,
    ceiling: np.ndarray,
    levels: np.ndarray,
    lengths: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """The mean opening of each model's valve in each block, shape (blocks, models).

    The valve follows every sample, since noise moves it otherwise than the noise's mean would.

    Args:
        rate, backlash, floor, ceiling: Shape (models,). The rate is that of a tick.
        levels, lengths: The input at each sample, and for how many ticks it is held.
        bounds: The first sample of each block, and then the number of samples.
    """
    out = np.zeros((len(bounds) - 1, len(rate)))
    stem = np.zeros(len(rate))
    plug = np.zeros(len(rate))
    for block in range(len(out)):
        total = out[block]
        duration = lengths[bounds[block] : bounds[block + 1]].sum()
        for k in range(bounds[block], bounds[block + 1]):
            level, length, share = levels[k], lengths[k], lengths[k] / duration
            for model in range(len(rate)):  # Innermost, so that it is vectorised.
                reach = rate[model] * length
                moved = min(max(level, stem[model] - reach), stem[model] + reach)
                play = backlash[model] / 2
                pulled = min(max(plug[model], moved - play), moved + play)
                stem[model], plug[model] = moved, pulled
                total[model] += share * min(max(pulled, floor[model]), ceiling[model])
    return out


@kernel
def all_pass(lag: np.ndarray, t: np.ndarray, y: np.ndarray) -> np.ndarray:
    """y through (T s - 1) / (T s + 1) = 1 - 2 / (T s + 1) for each lag T, shape (lags, times).

    The lag starts at 0, and y is a straight line between its samples.
    """
    out = np.empty((len(lag), len(t)))
    for model in range(len(lag)):
        lagged = 0.0
        out[model, 0] = y[0]
        for k in range(1, len(t)):
            step = (t[k] - t[k - 1]) / lag[model]
            share = -math.expm1(-step)
            lagged += share * (y[k - 1] - lagged) + (1 - share / step) * (y[k] - y[k - 1])
            out[model, k] = y[k] - 2 * lagged
    return out


@kernel(fastmath=True)
def high_pass(poles: np.ndarray, t: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each row of x through s / (s - p) with its own complex pole p, from rest.

    x has the shape (poles, times), and is a straight line between its samples.
    """
    out = np.zeros(x.shape, dtype=np.complex128)
    for model in range(len(poles)):
        wait = 0.0
        keep = share = 1 + 0j
        for k in range(1, len(t)):
            if abs(t[k] - t[k - 1] - wait) > _SAME_WAIT * wait:
                wait = t[k] - t[k - 1]
                keep = np.exp(poles[model] * wait)
                share = (keep - 1) / (poles[model] * wait)
            out[model, k] = keep * out[model, k - 1] + share * (x[model, k] - x[model, k - 1])
    return out


@kernel(fastmath=True)
def whiten(
    noise: np.ndarray, waits: np.ndarray, counts: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Replace each column by its Kalman innovations over their standard deviation.

    The filter's states are the coloured noise c, the drift d and its rate r; see `disturbances`.

    Args:
        noise: Shape (models, 5): the variances of the white noise, of c and of r, and the
            correlation times of c and of r.
        waits, counts: The time since the point before, and the samples averaged, at each point.
        columns: Shape (models, columns, points).

    Returns:
        One over the innovations' standard deviation, shape (models, points).
    """
    models, width, points = columns.shape
    precision = np.empty((models, points))
    states = np.empty((width, 3))
    for model in range(models):
        white, colour, rate = noise[model, 0], noise[model, 1], noise[model, 2]
        colour_time, rate_time = noise[model, 3], noise[model, 4]
        states[:] = 0.0
        cc, rr = colour, rate  # The covariance, by pairs of states.
        cd = cr = dd = dr = 0.0
        wait = -1.0
        keep_c = keep_r = reach = add_dd = add_dr = seen = 0.0
        for k in range(points):
            if waits[k] != wait:
                wait = waits[k]
                keep_c = math.exp(-wait / colour_time)
                lost = -math.expm1(-wait / rate_time)
                keep_r = 1 - lost
                reach = rate_time * lost
                add_dd = rate * rate_time**2 * max(2 * (wait / rate_time - lost) - lost**2, 0.0)
                add_dr = rate * reach * lost
                # A mean over a block of samples shows less of the coloured noise.
                seen = 1 / math.sqrt(1 + wait * (1 - 1 / counts[k]) / (2 * colour_time))

            # Predict: P ← Φ P Φᵀ + Q.
            dd += reach * (2 * dr + reach * rr) + add_dd
            dr = keep_r * (dr + reach * rr) + add_dr
            rr = rate + keep_r**2 * (rr - rate)
            cd = keep_c * (cd + reach * cr)
            cr = keep_c * keep_r * cr
            cc = colour + keep_c**2 * (cc - colour)

            # Update with y = seen · c + d + white noise: P ← P - g gᵀ, where g = P hᵀ / √S.
            gain_c = seen * cc + cd
            gain_d = seen * cd + dd
            gain_r = seen * cr + dr
            weight = 1 / math.sqrt(max(seen * gain_c + gain_d, 0.0) + white / counts[k])
            gain_c *= weight
            gain_d *= weight
            gain_r *= weight
            cc -= gain_c * gain_c
            cd -= gain_c * gain_d
            cr -= gain_c * gain_r
            dd -= gain_d * gain_d
            dr -= gain_d * gain_r
            rr -= gain_r * gain_r
            precision[model, k] = weight

            for j in range(width):
                c = keep_c * states[j, 0]
                d = states[j, 1] + reach * states[j, 2]
                innovation = weight * (columns[model, j, k] - seen * c - d)
                columns[model, j, k] = innovation
                states[j, 0] = c + gain_c * innovation
                states[j, 1] = d + gain_d * innovation
                states[j, 2] = keep_r * states[j, 2] + gain_r * innovation
    return precision
