import os

from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
# The tests' matrices are small, and test workers would fight over BLAS threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
