"""The compiled loop that walks up and down a `Ladder`, in steps as long as the signals allow.

A rung gives each signal's values at both ends of a step, and the line that fits it best between.
A step is taken if the two agree, and is halved if not. The next may be twice as long, so an
oscillation is met before it could be skipped, and holds the step down for as long as it lasts.
"""

from __future__ import annotations

import numpy as np

from ctrlopt.compiled import kernel, part

from .ladder import LEVELS, STEPS, Ladder
from .record import (
    ALLOWED,
    AREA,
    AT_END,
    AT_REST,
    DIVERGED,
    FAST_GATE,
    FIRST,
    GAP,
    GATE,
    LAST,
    LEVEL,
    MOMENT,
    NEEDS_RUNG,
    OUT_OF_ROWS,
    OVERFLOW,
    PEAK,
    RATE,
    RING,
    ROUNDING,
    SHUT,
    SLIDING,
    SLIDING_GATE,
    SWITCHED,
    Course,
    StepRecord,
)

# A signal near 0 counts as this share of the size that its peak and its areas suggest by then.
_LEAST_SIZE = 0.3
# Twice the step has four times the error, so it is tried below this share of the tolerance.
_ROOM_TO_DOUBLE = 0.2
# A dead time's content is never held to less than this share of the tolerance on itself.
_FINEST_CONTENT = 1e-2
# Rounding may leave this share of a sum's terms, and of the largest output or control.
_OF_THE_TERMS = 1e-14
_OF_THE_LARGEST = 1e-12
# Signals are at rest after standing still for this many times as long as they moved: the first if
# no mode is left that could move them, and the second in any case.
_STILL_FOR = 2.0
_SURELY_STILL_FOR = 2.0**40
_NO_MODE = 1e-6
# If a control changes sides this many times without a step, its feedthrough leaves no solution.
_MOST_SWITCHES = 6

# Sums that may be reordered can use vector instructions.
_sums = part(fastmath={"reassoc", "contract"})


@part
def _ring(row: int) -> int:
    return row & (RING - 1)


@part
def _line(Y1: float, Y2: float, length: float) -> tuple[float, float]:
    """The ends of the line that has these first and second integrals."""
    per_length = 1 / length
    mean = Y1 * per_length
    start = 6 * Y2 * per_length * per_length - 2 * mean
    return start, 2 * mean - start


@part
def _leaving(
    record: StepRecord, tap: int, row: int, lag: float, span: float
) -> tuple[float, float]:
    """The ends of the line that fits what leaves a dead time next. Its misfit is noted.

    The first pass over the record's rows finds the line, and the second its largest misfit.
    """
    times, sent = record.times, record.sent
    while times[row] - times[record.heads[tap] + 1] >= lag:
        record.heads[tap] += 1
    Y1 = Y2 = start = end = misfit = 0.0
    for is_fitted in range(2):
        gradient = (end - start) / span
        piece = record.heads[tap]
        right = 0.0
        while piece < row and right < span:
            stop = (times[piece + 1] - times[row]) + lag
            length = min(times[piece + 1] - times[piece], lag)
            left = max(stop - length, 0.0)
            right = min(stop, span)
            if right > left:
                rate = (sent[piece, tap, 1] - sent[piece, tap, 0]) / length
                first = sent[piece, tap, 1] - rate * (stop - left)
                last = sent[piece, tap, 1] - rate * (stop - right)
                if is_fitted:
                    misfit = max(misfit, abs(first - start - gradient * left))
                    misfit = max(misfit, abs(last - start - gradient * right))
                else:
                    width = right - left
                    area = width * (first + last) / 2
                    Y1 += area
                    Y2 += area * (span - right) + width * width * (2 * first + last) / 6
            piece += 1
        start, end = _line(Y1, Y2, span)
    record.misfits[tap] = misfit
    return start, end


@part
def _guessed(course: Course, line: int, t: float, inside: float) -> float:
    """The remainder at one end of a step, on the side of a time inside that step."""
    times, guess = course.guess_times, course.guess
    piece = 0
    while piece < len(guess) - 1 and (times[piece + 1] < t or times[piece + 1] == t < inside):
        piece += 1
    share = min(max((t - times[piece]) / (times[piece + 1] - times[piece]), 0.0), 1.0)
    return (1 - share) * guess[piece, line, 0] + share * guess[piece, line, 1]


@part
def _drive(ladder: Ladder, course: Course, record: StepRecord, row: int, step: float) -> None:
    """Put the lines that drive this step into its state."""
    lines = ladder.gains.shape[1]
    taps = len(ladder.lags)
    t = record.times[row]
    for line in range(lines):
        span = step
        if line < taps:
            span = min(step, ladder.lags[line])
            start, end = _leaving(record, line, row, ladder.lags[line], span)
        else:
            start = _guessed(course, line - taps, t, t + step)
            end = _guessed(course, line - taps, t + step, t)
        record.states[_ring(row), ladder.first_line + line] = start
        record.states[_ring(row), ladder.first_line + lines + line] = (end - start) / span


@part
def _piece_at(course: Course, t: float) -> int:
    """The last piece of a timeline that starts by this time."""
    low, high = 0, len(course.pieces)
    while high - low > 1:
        middle = (low + high) // 2
        if course.breaks[middle] <= t:
            low = middle
        else:
            high = middle
    return low


@part
def _follow(ladder: Ladder, course: Course, record: StepRecord, row: int, piece: int) -> None:
    """Put a timeline's values and slopes into the state. They come after those that move."""
    driven = course.pieces.shape[1] // 2
    elapsed = record.times[row] - course.breaks[piece]
    for i in range(driven):
        slope = course.pieces[piece, driven + i]
        record.states[_ring(row), ladder.moving + i] = course.pieces[piece, i] + slope * elapsed
        record.states[_ring(row), ladder.moving + driven + i] = slope


@_sums
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(right)):
        total += left[i] * right[i]
    return total


@_sums
def _add_product(total: np.ndarray, row: np.ndarray, matrix: np.ndarray) -> None:
    """total += row @ matrix."""
    for j in range(len(row)):
        weight = row[j]
        if weight:
            terms = matrix[j]
            for i in range(len(total)):
                total[i] += weight * terms[i]


@part
def _try(ladder: Ladder, record: StepRecord, row: int, level: int) -> None:
    """Find q and the signals at both ends of a step, which may start with a sample."""
    before, after = record.before, record.after
    known = len(before)
    t = record.times[row]
    for i in range(known):
        before[i] = record.states[_ring(row), i]
    if ladder.period and t == ladder.period * np.floor(t / ladder.period):
        _add_product(before[: ladder.moving], record.states[_ring(row)], ladder.jump)
    for i in range(len(after)):
        after[i] = before[i] if i < known else 0.0
    _add_product(after, before, ladder.rungs[level])
    for s in range(len(ladder.readout)):
        record.trial[FIRST, s] = _dot(ladder.readout[s], before)
        record.trial[LAST, s] = _dot(ladder.readout[s], after[:known])


@part
def _noise(course: Course, record: StepRecord, s: int) -> float:
    """The change of a signal that counts as none."""
    return course.stillness * record.sizes[PEAK, s] + record.sizes[ROUNDING, s] + 1 / OVERFLOW


@part
def _signal_error(
    ladder: Ladder, course: Course, record: StepRecord, end: float, step: float
) -> float:
    """How far the signals of a step are from lines, as a share of how far they may be."""
    sizes, trial = record.sizes, record.trial
    signals = len(ladder.readout)
    Y1 = len(record.before)
    per_time = 1 / end
    error = 0.0
    for s in range(signals):
        first = trial[FIRST, s]
        last = trial[LAST, s]
        if not abs(last) < OVERFLOW:
            return np.inf
        by_areas = min(sizes[AREA, s], sizes[MOMENT, s] * per_time) * per_time
        usual = min(sizes[PEAK, s], by_areas)
        size = max(max(abs(first), abs(last)), _LEAST_SIZE * usual)
        allowed = course.tolerance * size
        limiter = s - (signals - len(course.kinds))
        is_guard = limiter >= 0 and course.kinds[limiter] != LEVEL
        if is_guard:  # It only tells when to switch, so a miss is an error of the second order.
            if course.kinds[limiter] == RATE:
                size = max(size, min(-course.bounds[0, limiter], course.bounds[1, limiter]))
            allowed = np.sqrt(course.tolerance) * size
        noise = _noise(course, record, s)
        low, high = _line(record.after[Y1 + s], record.after[Y1 + signals + s], step)
        trial[GAP, s] = max(abs(low - first), abs(high - last))
        trial[ALLOWED, s] = allowed + noise
        if step > ladder.period > 0 and (s >= course.outputs or course.is_discrete):
            overhang = (last - first) * ladder.period / (2 * step)  # Of a line on a staircase.
            low += overhang
            high -= overhang
        gap = max(abs(low - first), abs(high - last))
        if s < course.outputs:  # The square of a straight ramp is curved too, and is integrated.
            gap = max(gap, (last - first) ** 2 / (6 * (max(size, usual) + noise)))
        bulge = max(min(low - first, high - last), min(first - low, last - high))
        if abs(last - first) < 6 * bulge and not is_guard:  # Close in on its parabola's peak.
            allowed *= np.sqrt(course.tolerance)
        error = max(error, gap / (allowed + noise))
    return error


@part
def _line_error(ladder: Ladder, course: Course, record: StepRecord, row: int, level: int) -> float:
    """The same for what the dead times' contents lose by being lines, judged by its effect."""
    step = STEPS[level]
    error = 0.0
    for line in range(ladder.gains.shape[1]):
        weight = 0.0
        for s in range(len(ladder.readout)):
            weight = max(weight, ladder.gains[level, line, s] / record.trial[ALLOWED, s])
        record.weights[_ring(row), line] = weight
        if line < len(ladder.lags):
            source = ladder.sources[line]
            if course.is_discrete:  # Each sample counts, even if it acts only after this step.
                weight = max(weight, 1 / (step * record.trial[ALLOWED, source]))
            weight = min(weight, 1 / (_FINEST_CONTENT * record.trial[ALLOWED, source]))
            error = max(error, weight * record.misfits[line])
            if step <= ladder.lags[line]:
                error = max(error, weight * record.trial[GAP, source])
    return error


@part
def _side(course: Course, record: StepRecord, row: int, control: int, end: int) -> int:
    """A limiter's side. It stays there while only rounding says otherwise."""
    s = record.trial.shape[1] - course.bounds.shape[1] + control
    wanted = record.trial[end, s]
    side = record.sides[_ring(row), control]
    slack = record.sizes[ROUNDING, s]
    if course.kinds[control] >= GATE:
        output = course.owners[control]
        is_clipped = False
        for other in range(control):
            clips = course.kinds[other] <= RATE and course.owners[other] == output
            is_clipped |= clips and record.sides[_ring(row), other] != 0
        against = -np.sign(wanted) * record.trial[end, s + 1]
        slack = record.sizes[ROUNDING, s + 1]
        if not is_clipped or wanted == 0 or against <= (-slack if side == SLIDING else slack):
            return 0
        at_its_level = record.sides[_ring(row), output] != 0
        may_slide = course.kinds[control] >= (FAST_GATE if at_its_level else SLIDING_GATE)
        is_shut = against - abs(wanted) > (-slack if side == SHUT else slack)
        return SLIDING if may_slide and not is_shut else SHUT
    if wanted > course.bounds[1, control] + (-slack if side > 0 else slack):
        return 1
    return -1 if wanted < course.bounds[0, control] + (slack if side < 0 else -slack) else 0


@part
def _switches(ladder: Ladder, course: Course, record: StepRecord, row: int) -> bool:
    """Put the first limiter that starts on the wrong side on another."""
    limited = course.bounds.shape[1]
    here = _ring(row)
    for control in course.order:
        side = _side(course, record, row, control, np.int64(FIRST))
        if side != record.sides[here, control]:
            record.sides[here, control] = 0 if side * record.sides[here, control] < 0 else side
            limit = course.bounds[int(side > 0), control] if side else 0.0
            record.states[here, ladder.first_line - limited + control] = limit
            return True
    return False


@part
def _crosses_a_limit(course: Course, record: StepRecord, row: int) -> bool:
    for control in range(course.bounds.shape[1]):
        if _side(course, record, row, control, np.int64(LAST)) != record.sides[_ring(row), control]:
            return True
    return False


@part
def _meets_an_arrival(course: Course, t: float, step: float) -> bool:
    meets = False
    for arrival in course.arrivals:
        meets |= t <= arrival < t + step
    return meets


@part
def _keep(ladder: Ladder, record: StepRecord, row: int, step: float) -> None:
    """Write the step that was tried into the record."""
    after = record.after
    known = len(record.before)
    lines, signals = ladder.gains.shape[1:]
    record.times[row + 1] = record.times[row] + step
    for i in range(known):
        record.states[_ring(row + 1), i] = after[i]
    for i in range(record.sides.shape[1]):
        record.sides[_ring(row + 1), i] = record.sides[_ring(row), i]
    for s in range(signals):
        record.starts[row, s] = record.trial[FIRST, s]
        record.ends[row, s] = record.trial[LAST, s]
    for tap in range(len(ladder.lags)):
        if step <= ladder.lags[tap]:
            Y1 = known + ladder.sources[tap]
            start, end = _line(after[Y1], after[Y1 + signals], step)
        else:
            start = after[ladder.first_line + tap]
            end = start + after[ladder.first_line + lines + tap] * ladder.lags[tap]
        record.sent[row, tap, 0] = start
        record.sent[row, tap, 1] = end


@part
def _learn_sizes(
    ladder: Ladder, course: Course, record: StepRecord, end: float, step: float
) -> None:
    sizes = record.sizes
    largest_output = largest_control = 0.0
    for s in range(len(ladder.readout)):
        size = max(abs(record.trial[FIRST, s]), abs(record.trial[LAST, s]))
        sizes[PEAK, s] = max(sizes[PEAK, s], size)
        sizes[AREA, s] += size * step
        sizes[MOMENT, s] += size * step * end
        if s < course.outputs:
            largest_output = max(largest_output, sizes[PEAK, s])
        elif s < len(ladder.readout) - len(course.kinds):  # A limiter may see an impulse.
            largest_control = max(largest_control, sizes[PEAK, s])
    for s in range(len(ladder.readout)):
        terms = 0.0
        for i in range(len(record.before)):
            terms += abs(ladder.readout[s, i] * record.after[i])
        largest = largest_output if s < course.outputs else largest_control
        rounding = _OF_THE_TERMS * terms + _OF_THE_LARGEST * largest
        sizes[ROUNDING, s] = max(sizes[ROUNDING, s], rounding)


@part
def _is_at_rest(ladder: Ladder, course: Course, record: StepRecord, row: int, level: int) -> bool:
    """Note whether a signal moved in this row, and say whether none ever will again."""
    first_wanted = len(ladder.readout) - course.bounds.shape[1]
    moved = record.moved[_ring(row)]
    has_vanished = stays = True
    for s in range(len(ladder.readout)):
        last = record.ends[row, s]
        noise = _noise(course, record, s)
        if s >= first_wanted:  # A control may be on its way back from a limit.
            side = record.sides[_ring(row), s - first_wanted]
            stays &= side * (record.starts[row, s] - last) <= noise
        elif abs(last - record.ends[moved, s]) > noise:
            moved = row
        has_vanished &= s >= course.outputs or abs(last) <= noise
    record.moved[_ring(row + 1)] = moved

    t = record.times[row + 1]
    moved_until = max(record.times[moved + 1], 1.0)
    if t <= course.earliest_rest or t < _STILL_FOR * moved_until:
        return False
    is_nonlinear = course.guess.shape[1] > 0
    has_no_mode = is_nonlinear or abs(ladder.lasting[level] - course.inert) < _NO_MODE
    return t > _SURELY_STILL_FOR * moved_until or (stays and (has_vanished or has_no_mode))


@part
def _next_level(course: Course, t: float, level: int, error: float) -> int:
    """Twice the step if the error has room, and more than that up to the `leap_level`."""
    highest = min(max(level + 1, course.leap_level), course.top_level)
    while error < _ROOM_TO_DOUBLE and level < highest:
        longer = 2 * STEPS[level]
        if t != longer * np.floor(t / longer):  # So samples start steps.
            break
        level += 1
        error *= 4
    return level


@part
def _march_on(
    ladder: Ladder, course: Course, record: StepRecord, row: int, stop: int
) -> tuple[int, int]:
    """The same as `march`, up to the first switch of a limiter."""
    times = record.times
    for tap in range(len(ladder.lags)):
        head = row - 1
        while head > 0 and times[row] - times[head] < ladder.lags[tap]:
            head -= 1
        record.heads[tap] = head

    level = min(record.levels[_ring(row)], course.top_level)
    piece = _piece_at(course, times[row])
    crossed_by = 0.0  # The end of the last step that was found to cross a limit.
    while row < stop:
        record.levels[_ring(row)] = level
        t = times[row]
        if t >= course.end:
            return AT_END, row
        if level >= ladder.built[0]:
            return (NEEDS_RUNG if level < LEVELS else DIVERGED), row
        step = STEPS[level]
        is_too_long = t + step > course.breaks[piece + 1] or t < crossed_by <= t + step
        if level and (is_too_long or _meets_an_arrival(course, t, step)):
            level -= 1
            continue

        _follow(ladder, course, record, row, piece)
        _drive(ladder, course, record, row, step)
        _try(ladder, record, row, level)
        error = _signal_error(ladder, course, record, t + step, step)
        error = max(error, _line_error(ladder, course, record, row, level))
        if level <= course.least_level and error < np.inf:
            error = min(error, 1.0) if level == course.least_level else 0.0
        if (error <= 1 or level == 0) and _switches(ladder, course, record, row):
            return SWITCHED, row
        if level and (error > 1 or _crosses_a_limit(course, record, row)):
            crossed_by = crossed_by if error > 1 else t + step
            level -= 1
            continue
        if error == np.inf or t + step == t:
            return DIVERGED, row

        _keep(ladder, record, row, step)
        t += step
        if course.is_pilot:
            _learn_sizes(ladder, course, record, t, step)
        if course.earliest_rest < np.inf and _is_at_rest(ladder, course, record, row, level):
            return AT_REST, row + 1
        row += 1
        level = _next_level(course, t, level, error)
        if t >= course.breaks[piece + 1] and piece + 1 < len(course.pieces):
            piece += 1
            level = min(level, course.onset_level)
        record.levels[_ring(row)] = level
    return OUT_OF_ROWS, row


@part
def _suits(ladder: Ladder, sides: np.ndarray) -> bool:
    suits = True
    for i in range(len(sides)):
        suits &= ladder.sides[i] == abs(sides[i])
    return suits


@kernel(_nrt=False)
def march(
    ladders: tuple[Ladder, ...], course: Course, record: StepRecord, row: int, stop: int
) -> tuple[int, int]:
    """Fill the record from this row to `stop` at most. Returns why it stopped, and the next row."""
    while record.switches[0] <= _MOST_SWITCHES * len(course.kinds):
        index = 0
        while not _suits(ladders[index], record.sides[_ring(row)]):
            index += 1
            if index == len(ladders):
                return SWITCHED, row
        status, reached = _march_on(ladders[index], course, record, row, stop)
        if reached > row:
            record.switches[0] = 0
        if status != SWITCHED:
            return status, reached
        record.switches[0] += 1
        row = reached
    return DIVERGED, row
