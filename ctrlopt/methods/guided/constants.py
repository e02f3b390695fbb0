"""The constants of the guided search. Most were chosen on the benchmark's practice problems.

Distances are in units of the cube.
"""

# --- Which results are compared with the model ---

# The nearest ones: enough to fix a shift and to test it. Each costs d + 1 calls an iteration.
POINTS_PER_AXIS = 2
SPARE_POINTS = 6
# With noise this many times more, to average over them.
NOISY_POINTS_FACTOR = 2
# A run has blown up, and its signal is left out, if it is this many times the centre's in size.
BLOWN_UP = 5
# Of a longer signal only this many samples are compared, which bounds time and memory.
MOST_SAMPLES = 2_000
# Only the constraints nearest to binding are corrected, since each takes a fit of its own.
MOST_CONSTRAINTS = 6

# --- Priors. Each quantity is scaled so that it varies by about 1 ---

# The standard deviations of the shift along each axis, and of the log of each quantity's gain.
SHIFT_STD = 0.1
LOG_GAIN_STD = 1.0
# The model is taken to be in the results' units, unless it varies this many times more or less.
OTHER_UNITS = 5.0
# The discrepancy's size is hardly known: one model is exact, and the next is useless.
ERROR_SIZE = 0.1
SIZE_SPREAD = 2.0
# Its length scale, for three dimensions: see `geometry.distance_scale`.
ERROR_LENGTH = 0.6
# The noise, which without `noisy` stands for kinks and a solver's error, and its log's spread.
EXACT_NOISE = 1e-4
NOISE = 0.2
NOISE_SPREAD = 1.5
# A result that differs from the centre's says less about it: this times the squared difference.
FAR_NOISE = 0.02
# Neighbouring samples of a signal err alike, so it counts as this many independent numbers.
INDEPENDENT_SAMPLES = 10

# --- Calibration ---

# Gauss-Newton stops after this many iterations, or once the log posterior gains less than this.
ITERATIONS = 6
CONVERGED = 0.2
# The shares of its step that are tried in turn.
STEP_SHARES = (1.0, 0.4, 0.1)
# Beyond the box the model goes on in a straight line, found over this share of the overshoot.
EXTRAPOLATION_BASE = 0.1

# --- Steps ---

# A start stands in for the model's optimum if the model's cost there is within this share.
SAME_COST = 2e-3
# The model guides if the results are e to this power more probable with it than without it.
LEAST_LOG_BAYES_FACTOR = 0.0
# A step stays in a box of at most this half-width around the best point.
LARGEST_RADIUS = 0.3
# A step has won if it gains this share of the reduction that was predicted.
GOOD_RATIO = 0.1
# The radius is then at least this many times its length. After a loss it shrinks by this factor.
EXPANSION = 2.0
SHRINK = 0.6
# A step goes at most this share of the way to a failed trial.
FAILURE_CLEARANCE = 0.5
# A shorter step lies within the error of the differences that found it.
SHORTEST_STEP = 3e-4
# A step keeps this many standard deviations inside a constraint, and this much more, since a
# miss by a hair cannot be the result.
BACK_OFF = 1.0
CONSTRAINT_MARGIN = 1e-3
# A loss teaches the model too, so this many in a row are free. After each further one the method
# takes twice as many steps alone.
FREE_LOSSES = 1
# With noise the model guides one trial in this many, but none in this last share of the budget,
# where the method confirms its answer.
NOISY_PERIOD = 2
NOISY_FINAL_SHARE = 0.2
