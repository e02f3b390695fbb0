"""The constants of the local model, its trust-region subproblem and the noisy recommendation.

Most values were chosen on benchmark problems, where the score is flat around them.
Radii are for three dimensions: see `geometry.distance_scale`.
"""

from ctrlopt.surrogates.kernels import Prior

# --- Which results the local model sees ---

# It sees this many neighbours for each term of a quadratic, so that they overdetermine one,
POINTS_PER_TERM = 1.3
# and these spare ones, which matter in low dimension.
SPARE_POINTS = 4
# Points that were chosen side by side say less each, so each pending trial adds this many.
POINTS_PER_PENDING_TRIAL = 2
# A fit costs n³. A noisy study always takes this many, to average over them.
MOST_POINTS = 150
# In high dimension the cap rises to this many for each axis, or they could not give a gradient.
LEAST_POINTS_PER_AXIS = 2
# A signal is nearly linear in the parameters, so it needs fewer neighbours than a quadratic.
SIGNALS_PER_AXIS = 6
SPARE_SIGNALS = 2
# A run has blown up, and its signal is left out, if its excess cost is this many times the median.
BLOWN_UP = 30
# Only the constraints nearest to binding are modelled, which bounds the time of the subproblem.
MOST_CONSTRAINTS = 30
# They share a kernel, which is fitted to this many of the nearest.
CONSTRAINTS_THAT_FIT_THE_KERNEL = 3
# The nearest failures are modelled, up to this many, and within this many typical distances.
MOST_FAILURES = 30
FAILURE_RANGE = 4

# --- Priors of its GPs. They are narrow, since with so few points a free fit follows chance ---

# Of the log nugget, without noise and with it.
EXACT_NUGGET = Prior.of(1, mean=-16.0, spread=3.0, low=-25.0, high=0.0)
NOISY_NUGGET = Prior.of(1, mean=-1.8, spread=2.0, low=-18.0, high=4.0)
# Of the log of the warp's knee. Near a minimum the warp is mild, so that a bowl stays a bowl.
EXACT_KNEE = Prior.of(1, mean=1.2, spread=1.2, low=-9.0, high=6.0)
# The warp must be straight across the noise, or it would magnify the lucky samples.
NOISY_KNEE = Prior.of(1, mean=1.5, spread=0.7, low=-9.0, high=6.0)
# The mean log length scale. Noise keeps the neighbourhood wide, so the cost bends more within it.
EXACT_LOG_LENGTH = 1.0
NOISY_LOG_LENGTH = -0.2
# A signal says more about the metric than one number does, so its prior is this much wider.
SIGNAL_METRIC_FREEDOM = 1.8
# A failure tells nothing of the cost, so its boundary lies this many times nearer to the successes.
FAILURE_CLEARANCE = 2.0
# Labels say too little to fit a kernel to. The nugget absorbs failures that strike at random.
FAILURE_LOG_LENGTH = 0.0
FAILURE_NUGGET = 0.03

# --- Effort, in evaluations of the likelihood. A few suffice, since each fit resumes the last ---

FIRST_FIT = 8
COST_REFIT = 2
SIGNAL_REFIT = 5
CONSTRAINT_REFIT = 2
# A lazy refit happens once in this many asks.
LAZY_REFIT_PERIOD = 4

# --- The subproblem ---

# In the merit function, one unit of expected violation outweighs any gain in cost.
VIOLATION_PENALTY = 1e3
# That holds only while the cost's scale is at least this share of its typical difference nearby.
LEAST_CONSTRAINED_SCALE = 0.03
# The solver starts from the best of this many random points of the region.
RANDOM_STARTS = 16
# Other levels of a discrete parameter count up to this many radii away, as one step may be long.
LEVEL_RANGE = 1.5
# The real parameters are solved again for this many of the best levels.
LEVELS_SOLVED = 2
# SLSQP's iterations, plus one for each variable, and its tolerances. The model is only
# approximate, so a rough minimum will do, unless the step has to land on a constraint.
SOLVER_ITERATIONS = 20
FREE_TOLERANCE = 3e-3
CONSTRAINED_TOLERANCE = 1e-4
# A step stays this far inside a constraint, so that rounding cannot put it outside.
CONSTRAINT_MARGIN = 1e-6

# --- The recommendation of a noisy study ---

# The radius within which it is sought. In a smaller region the noise would hide the cost's shape.
NOISY_RADIUS = 0.12
# A negative β gives an upper confidence bound, which favours points that are well measured.
RECOMMENDATION_BETA = -0.7
# The constraints' back-off in standard deviations. It is wider than a trial's, which may miss.
RECOMMENDATION_BACK_OFF = 1.5
# The centre and the hyperparameters depend on each other, and settle in this many rounds.
SETTLING_ROUNDS = 4
# A confirmed point yields only to a point that is better by this many standard errors.
CONFIRMATION_TOLERANCE = 3.0
# In the variance of a few repeats, the model's noise counts as this many more samples.
PRIOR_REPEATS = 2
# Without repeats, the model's bias is taken to be this share of its errors on the nearest results,
BIAS_SHARE = 0.8
# of which it takes so many, plus one for each axis.
NEAREST_ERRORS = 6
# Known standard errors weigh a result by at most this factor, up or down.
WIDEST_WEIGHT = 100.0
