"""The kit of models under `auto`, `careful` and the smart-grid step. It holds no search policy.

Each model is written once. A method says which results it sees, in which coordinates, and how its
GP is fitted.

    cost, signal     the cost: from a GP of the warped costs, or of the error signal
    shortening       long signals as short ones, so that their GP is cheap
    correction       any model of the cost, plus a GP of its difference from the results
    discrepancy      what a cheap model says, corrected by the results, from the first one on
    constraints      the constraints
    failures         the boundary of the region where evaluations fail
    limits           the known limits, which are exact, beside the modelled constraints
    subset, fitting  which results a model sees, and how its hyperparameters are found

Two modules put them together:

    feasibility      constraints and failures over the whole space
    local            all of them around one point. `trust_region` minimises that model by solving
                     `subproblem`, and `recommendation` finds the answer of a noisy study with it.
                     These four share the table `constants`.

A trust region sees the cost only through the protocol `cost.CostModel`. Another model goes in with
`dataclasses.replace(local_model, cost=...)`.
"""
