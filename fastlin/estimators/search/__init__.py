"""`GridSearchCV`, on top of `fastlin.training.search`.

grid        the estimator, which decides whether the work can be shared
candidates  turns a grid into groups of fastlin's settings, each behind the same earlier steps
evaluation  fits and scores such groups, here or on a Dask cluster
judge       applies the scorers
results     `cv_results_`, and the warnings about it
"""

from fastlin.estimators.search.grid import GridSearchCV

__all__ = ["GridSearchCV"]
