"""fastlin's share of `sklearn.svm`, so that the import is the only change."""

from typing import TYPE_CHECKING

from fastlin._mirror import share_of_fastlin
from fastlin.functions.l1_bound import l1_min_c

if TYPE_CHECKING:
    from fastlin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]

if not TYPE_CHECKING:
    __getattr__, __dir__ = share_of_fastlin(__name__, __all__)
