"""The constants of the default method's search. Those of its models are in `models.constants`.

Most values were chosen on benchmark problems, where the score is flat around them.
Distances are in units of the cube, for three dimensions: see `geometry.distance_scale`.
"""

from ctrlopt.surrogates.kernels import Prior

# --- The first points ---

# Without `x0` it starts in this range on each axis: near the middle, but differently for each seed.
START_RANGE = (0.45, 0.55)
# The length of the steps that give the first gradient.
FIRST_STEP = 0.2
# Idle workers step the other way, and a little less far, so that no two points are mirror images.
RETURN_STEP = -0.8
# After a failure, a step is cut to a random share of its length in this range.
RETREAT_RANGE = (0.3, 1)

# --- The trust region ---

# The β of the lower confidence bound. It is small, since exploring is left to the wide steps.
BETA = 0.3
# The constraints' back-off in standard deviations. It is small, since optima lie on constraints.
BACK_OFF = 0.5
LATER_BACK_OFF = 3.0
FIRST_RADIUS = 0.22
LARGEST_RADIUS = 0.5
# Below this, steps would come near to the distance at which points count as the same.
SMALLEST_RADIUS = 1e-8
# The model is trusted if a step gains more than this share of the reduction that it predicted.
GOOD_RATIO = 0.3
# The radius then becomes this many times the step's length. After a lesser gain it is one length.
EXPANSION = 2.5
# After any gain it keeps this share of itself, so that one short step does not collapse it.
SHRINK_AFTER_GAIN = 0.9
# What it is multiplied by after a step that lost.
SHRINK_AFTER_LOSS = 0.62
# A step that was cheaper but infeasible shows the cost's model to be good, so it shrinks less.
SHRINK_AFTER_INFEASIBLE = 0.92
# A probe means that the model's minimum lies at a known point, so it is time to look closer.
SHRINK_AFTER_PROBE = 0.45
# After this many losses in a row, the model of the signal gives one turn to that of the cost.
SIGNAL_LOSSES = 2

# --- Probes, which improve the model's geometry. Lengths are shares of the radius ---

# A step this near to a result teaches nothing.
CROWDED = 0.04
# On a constraint even a tiny step can gain, if the model expects this share of a typical gain.
CROWDED_ON_CONSTRAINT = 1e-5
WORTHWHILE_GAIN = 0.01
# With noise, a step this near to a result repeats it, which says as much and measures the noise.
REPEAT_WITHIN = 0.02
# A probe goes this far, in the most uncertain of this many directions.
PROBE_LENGTH = 0.3
PROBE_CANDIDATES = 40
# As shares of the step's length: how near it may come to a pending trial, and how far it dodges.
PENDING_CLEARANCE = 0.15
PENDING_DODGE = 0.6
# Where a probe should also gain, the worse half of the candidates comes last, by this factor.
# It counts twice more for those that are expected to miss a constraint.
WORSE_HALF_DISCOUNT = 1e-3
# The Kriging believer takes the latest pending and failed trials, which bounds its time,
BELIEVED_PENDING = 30
BELIEVED_FAILURES = 10
# within this many typical distances. The kernel grows, so farther ones would only add rounding.
BELIEVED_RANGE = 30

# --- The end of a descent ---

# Progress is judged over d plus this many results, enough to renew the model's gradient,
PROGRESS_WINDOW = 4
# and this many more for each pending trial.
WINDOW_PER_PENDING_TRIAL = 2
# It has converged if, in a small region, they gain less than this share of the study's gain.
TOLERANCE = 2e-5
CONVERGED_RADIUS = 0.02
# When it is taken up again, its tolerance is multiplied by this, until rounding would hide a gain.
REFINEMENT = 1e-3
FINEST_TOLERANCE = 1e-13
# While infeasible, it has stalled if this share of the violation remains, in a small region.
STALLED_VIOLATION = 0.99
STALLED_RADIUS = 0.01
# Outside the best basin, it is dropped unless they make up this share of its deficit.
CATCH_UP_SHARE = 0.1

# --- Other basins ---

# A descent this near to a known minimum is falling into it.
SAME_BASIN = 0.06
# A start this far from all known minima may lie in another basin.
OTHER_BASIN = 0.3
# The most minima and scouting trials that are remembered, which bounds the memo.
REMEMBERED_TRIALS = 100
# The last d plus this many trials refine the best basin, if they are at most this share of all.
FINAL_STEPS = 3
FINAL_SHARE = 1 / 8

# --- Wide steps ---

# The most results, and failed or pending trials, that their GP sees. This bounds its time.
WIDE_POINTS = 150
WIDE_BELIEVED = 40
# Its priors. The length scales, as shares of the cube's diagonal, hardly move: on a rugged cost
# free ones would fit chance.
WIDE_LENGTH = 0.25
WIDE_LENGTH_STD = 0.3
WIDE_LOG_LENGTH_BOUNDS = (-6.0, 5.0)
WIDE_NUGGET = Prior.of(1, mean=-6.0, spread=1.5, low=-20.0, high=1.0)
# Optimism about the cost must not outweigh a likely miss, so log P(feasible) has this weight.
FEASIBILITY_WEIGHT = 4.0
# The score is in units of the GP's standard deviation, but of at least this, as it may be 0.
LEAST_WIDE_STD = 1e-3
# A scouting step is nearly pure exploration, among this many random candidates.
SCOUTING_BETA = 5.0
SCOUTING_CANDIDATES = 200
# It ignores results this near to a better one, or the descents' crowds would dominate the GP.
CROWD_RADIUS = 0.05
# If that leaves fewer than this, which would show no shape, it keeps them all.
LEAST_THINNED_POINTS = 3
# The quantile of the costs that is squashed to 0.5.
SCOUTING_KNEE = 0.5

# --- Plateaus ---

# They are sought among this many latest results, and one tie must be among the very latest.
PLATEAU_WINDOW = 200
LATEST_TIE = 25
# Points nearer than this may tie just because the search has converged.
DISTINCT_POINTS = 1e-3
# On plateaus the GP's mean says little, so β is high, and the good costs get most of the range.
PLATEAU_BETA = 2.8
PLATEAU_KNEE = 0.25
# A model of the direction alone explores faster, so it yields only to one whose log likelihood
# is this much higher.
AGAINST_DIRECTION = 4.0
# The repeat penalty: each recurrence of a cost moves its value this share of the way to the worst.
REPEAT_PENALTY = 0.1
# Candidates are normal around the best point. Their standard deviation is this multiple of that
# of the leading results, up to a limit.
PLATEAU_WIDENING = 1.5
LARGEST_PLATEAU_STD = 0.18
PLATEAU_CANDIDATES = 100
# The leading results are this many for each axis and a few more, so that they span every direction.
LEADERS_PER_AXIS = 2
SPARE_LEADERS = 4
# A second round is drawn around this many of the best candidates, and is narrower by this factor.
PLATEAU_PARENTS = 5
SECOND_ROUND = 0.6
# Optimism is greatest in the corners. A pull to the middle, of this times the variance, offsets it.
PULL_TO_MIDDLE = 2.0
# Small moves never change a discrete parameter, so each jumps with this chance divided by d.
JUMP_CHANCE = 0.3

# --- Noise ---

# Exploring is cheap, since any result near the optimum helps to average the noise.
NOISY_BETA = 3.0
# The radius starts this much above `models.constants.NOISY_RADIUS`. The extra halves after this
# many results for each axis.
EXTRA_RADIUS = 0.2
EXTRA_RADIUS_HALF_LIFE = 3
# If this many latest results vary less than the noise, the region widens, and otherwise narrows.
FLATNESS_WINDOW = 8
WIDEN = 1.2
NARROW = 0.85
MOST_WIDENING = 4
# Noisy descents never converge, so one trial in this many scouts for other basins.
SCOUTING_PERIOD = 16
