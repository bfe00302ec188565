"""Cross-validates many settings at once, and shares the work among their fits.

dataset    the rows, and the folds as subsets of them
plan       groups the candidates into paths, which differ only in C
linear     solves a path of linear models
kernel     solves a path of kernel models, which `kernel_scores` scores together
distances  shares kernel values among paths and folds
trials     one candidate fitted on one fold
runner     runs the paths on all cores, under one progress bar

`coefficient_paths` and `choice` add what `LogisticRegressionCV` needs.
"""

from fastlin.training.search.dataset import Dataset
from fastlin.training.search.runner import Search, cross_validate

__all__ = ["Dataset", "Search", "cross_validate"]
