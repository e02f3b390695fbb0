"""The constants of the careful method.

Distances are in steps: one step is the most that `max_change` allows along an axis.
"""

import math

from ctrlopt.surrogates.kernels import Prior

# --- The length of a step ---

# On a linear scale, `max_change` is a share of the value. The value counts as no less than this
# share of the range, or a parameter at 0 could never move,
LEAST_VALUE = 1 / 25
# and as no more than this share, which also stands in where the range spans 0.
GREATEST_VALUE = 1 / 5
# On any scale, a step is at most `max_change` times this share of the range.
LONGEST_STEP = 1 / 2
# The p-norm of a step, between a diamond and a ball: two gains multiply, as kc and 1/ti do in ki.
STEP_NORM = 1.5
# Until the runs span every direction there is no gradient to follow, so steps are this short.
BLIND_STEP = 0.5
# If the start itself has failed, they are shorter still.
STEP_AFTER_FAILED_START = 0.3

# --- Candidates ---

# They lie around this many of the best runs, since under noise the second may truly be the best.
ANCHORS = 2
CANDIDATES_PER_ANCHOR = 300
# Their lengths are uniform up to this, and then cut to 1, so that many take a full step.
LENGTH_BEFORE_CUT = 1.3
# Runs that crowd together show nothing but noise. A new one keeps this far from earlier ones,
SPACING = 0.8
# and half as far after this many runs for each axis.
SPACING_HALF_LIFE = 4
PENDING_SPACING = 0.3
# Only this many latest trials count for the spacing, which bounds the time of an ask.
SPACED_TRIALS = 1_000
# Subtracted from the acquisition of a crowded candidate. It outweighs any other difference.
CROWDING_PENALTY = 1e6
# To crowd a pending run is worse still, since its result is not even known.
PENDING_PENALTY = 2 * CROWDING_PENALTY
# The acquisition's floor, so that a hopeless candidate still beats a crowded one.
LEAST_ACQUISITION = -CROWDING_PENALTY / 2
# Runs nearer than this are at the same point.
SAME_RUN = 1e-6

# --- Safety ---

# Whatever the model says, an abort limit has this standard deviation for each step away from the
# runs that kept it. A typical value of a compressed limit is -0.5.
LEAST_STD_PER_STEP = 0.2
# A limit is trusted to follow a plane if one leaves no more than this share of its variance
# unexplained, with this many runs beyond those that determine it.
UNEXPLAINED_SHARE = 0.05
SPARE_RUNS = 2
# Any other limit may use up this much of its greatest slack in a step, for each unit of `margin`.
# With dead time, a factor of 1.5 in the gain can add 30 points of overshoot: twice a limit of 15.
CLIFF_SLOPE = 1.0
# The first runs are chosen with no gradient at all, so they may well go straight up.
BLIND_SLOPE = 1.5
# With noise, runs leave this many standard deviations of such a limit's scatter unused,
RESERVE_STDS = 3.0
# within these shares of its greatest slack, since a few runs tell the scatter only roughly.
LEAST_RESERVE = 0.2
MOST_RESERVE = 0.3
# A step with nothing but one noisy value to go by may need more.
MOST_WIDE_RESERVE = 0.5
# However near a limit is, candidates reach this far. A parameter's next value counts as no farther.
LEAST_REACH = 0.25
# A failed run has no values to model, so a run stays this many times as far from it as from a
# good one.
FAILURE_CLEARANCE = 2.0

# --- The acquisition ---

# Variance inflation: a model of a few runs is too sure, so its standard deviations grow by this.
STD_INFLATION = 1.5
# The proximity penalty, in standard errors for each step from the start. Of runs that are about
# equally good, the one nearest the start is the least likely to surprise.
PROXIMITY_PENALTY = 1.0
# While a spec is missed, the candidate with the smallest violation wins. The back-off is negative,
# so that the violation is a lower confidence bound and unexplored points get their chance.
OPTIMISTIC_BACK_OFF = -1.0
# log P(feasible), with this weight and no lower than this, then only breaks ties.
TIE_BREAK_WEIGHT = 1e-3
LEAST_LOG_PROBABILITY = -50

# --- The recommendation ---

# A run that is less likely than this to be feasible ranks behind those that are not in doubt.
LIKELY_FEASIBLE = 0.7
# A point that is being confirmed by repeats yields only to one better by this many standard errors.
CONFIRMATION_TOLERANCE = 2.0

# --- The models ---

# They see this many runs nearest to the best, which bounds the time of an ask.
MOST_RUNS = 100
# Evaluations of the likelihood. A run takes minutes, so each fit starts afresh.
FIT_EVALUATIONS = 20
# The prior of each log length scale: a trend holds for a few steps, wherever the bounds lie.
LOG_LENGTH = Prior.of(1, mean=math.log(6), spread=0.7, low=math.log(0.5), high=math.log(100))
# A rig is tuned with steps that show above its noise, so the noise is expected to be small.
NOISY_NUGGET = Prior.of(1, mean=math.log(1e-3), spread=2.0, low=math.log(1e-7), high=math.log(10))
# In a signal's trend, a run this far from the best has a quarter of its weight.
TREND_WIDTH = 1.0
# This ridge keeps the gradient finite in a direction that no run has taken.
TREND_RIDGE = 1e-3
# A signal's peak is the highest of many samples, so each needs only this share of `margin`.
SHARE_OF_MARGIN = 0.35
# A step also shifts a signal in time, which a plane misses. So for each unit of `margin`, this
# share of the largest change of any sample may turn up at the peak.
SHIFTED_SHARE = 0.65
# The signal is modelled if most runs have one, and at least this many.
LEAST_SIGNALS = 3
