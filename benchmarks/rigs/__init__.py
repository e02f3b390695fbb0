"""The race on simulated rigs: `python -m benchmarks.rigs`.

simulator, sets   the rigs, which share no code with the product
optima, scoring   their best gains, and what counts as good, harmful or a false claim
studies, peers    how ctrlopt and its peers are run
table, safety     the race's table, and the careful method's violations
oven              one rig through the command line, from messy logs
"""
