"""fastlin's share of `sklearn.linear_model`, so that the import is the only change."""

from typing import TYPE_CHECKING

from fastlin._mirror import share_of_fastlin

if TYPE_CHECKING:
    from fastlin import LogisticRegression, LogisticRegressionCV

__all__ = ["LogisticRegression", "LogisticRegressionCV"]

if not TYPE_CHECKING:
    __getattr__, __dir__ = share_of_fastlin(__name__, __all__)
