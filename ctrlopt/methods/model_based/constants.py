"""The constants of the model-based method. Distances are in steps of the longest length."""

# The plausible plants reach this many standard deviations: the ends of a 95 % interval.
REACH = 1.96
# Back-offs, in standard deviations. A limit is claimed to be met only with the second. New settings
# are designed with more, so that the next fit does not reject them by a hair. Settings that were
# run may be advised with less, so that the advice does not swing to and fro. A run checks what it
# shows, but only the model vouches for the rest.
DESIGN_BACK_OFF = {"shown": 1.3, "unseen": 2.25}
CLAIMED_BACK_OFF = {"shown": 1.0, "unseen": REACH}
ACCEPTED_BACK_OFF = {"shown": 0.35, "unseen": 0.75}
# Settings that cannot be claimed to meet the limits count as costlier by this many e-folds.
UNPROVEN_PENALTY = 0.1

# The discrepancy changes over this distance, and its size is known to this many e-folds.
DISCREPANCY_LENGTH = 0.8
DISCREPANCY_SPREAD = 0.7
# A run's noise is at least this share of the error to expect, since repeats never agree exactly.
LEAST_NOISE = 0.1
# Only this many settings are compared with all plausible plants, so that an ask's time levels off.
COMPARED_SETTINGS = 5
# This many latest runs correct the model.
CORRECTING_RUNS = 40
# A model whose error in the logarithm of the cost exceeds this does not explain the runs.
LARGEST_COST_ERROR = 0.25
# Steps shrink in proportion once that error exceeds this.
TOLERATED_COST_ERROR = 0.08

# A violation of one unit weighs as much as this many e-folds of the cost.
PENALTY = 10.0
# No run warns of a lost margin, so its violation weighs this many times as much as another. A
# spec that is out of reach then cannot buy a little speed with much robustness.
UNSEEN_WEIGHT = 10.0
# Points that screen the trust region for each parameter, before the local search.
SCREENED_PER_PARAMETER = 8
# The back-offs depend on the settings, so the local search is repeated with those at its result.
ROUNDS = 2
# This many points on the line between its last two results are then judged by the whole belief.
BETWEEN_ROUNDS = 5
# The tolerance of that local search. With a looser one, it can stop at once in a narrow valley.
TOLERANCE = 1e-4

# A step that is not safe is cut to each of these shares in turn.
STEP_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2)
# The abort limits must also hold if the gain is higher by this share for each step from the
# nearest run. A gentler run does not show what a nonlinear plant does when it is driven harder.
STRESS = 0.25
# Settings must be this many times as far from a run that went wrong as from the anchor. A violation
# needs less room than a failure, since it has shown the model by how much it went wrong.
FROM_FAILURES = 2.0
FROM_VIOLATIONS = 0.25

# A run is worth making if it is expected to lower the cost by this share. After the first few runs
# the share grows with each, so that noise cannot keep a study going.
WORTHWHILE_GAIN = 0.01
PATIENT_RUNS = 2
# Settings that a repeat has confirmed stay the best unless others are cheaper by this share.
CONFIRMED_BONUS = 0.03
