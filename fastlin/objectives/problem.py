"""A linear problem: rows, a loss and a penalty."""

from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from fastlin._native.threads.caching import cached_property
from fastlin.data.design import Centring, Design
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.data.rows import Rows
from fastlin.data.statistics import Survey
from fastlin.objectives.losses import Loss
from fastlin.objectives.penalties import Penalty

Data = TypeVar("Data", bound=Rows, covariant=True)


@dataclass(frozen=True, eq=False)
class Problem(Generic[Data]):
    """Minimise P(θ) = Σ weightᵢ loss(θ·[xᵢ, 1] + offsetᵢ) + penalty(θ)."""

    data: Data
    loss: Loss
    penalty: Penalty
    scale: float = 1.0  # users see P times this, which is C where rows weigh 1
    seed: int = 0
    known_survey: Survey | None = field(default=None, kw_only=True)  # of the same or like rows

    @cached_property
    def theta_shape(self) -> tuple[int, int]:
        return self.data.outputs, len(self.penalty.l2)

    @property
    def intercept(self) -> bool:
        return len(self.penalty.l2) > self.data.shape.columns

    @cached_property
    def free_intercept(self) -> bool:
        return self.intercept and not (self.penalty.l2[-1] or self.penalty.l1[-1])

    @cached_property
    def free_features(self) -> bool:
        n, penalty = self.data.shape.columns, self.penalty
        return bool(np.count_nonzero(penalty.l2[:n]) < n and np.count_nonzero(penalty.free[:n]))

    @cached_property
    def may_diverge(self) -> bool:
        """Whether the data decides if there is a finite optimum."""
        return not self.loss.attains_zero and self.free_features

    @cached_property
    def survey(self) -> Survey:
        return self.known_survey or self.data.survey()

    @cached_property
    def variances(self) -> Array:
        """Of the columns, but never so small as to vanish beside the penalty."""
        seen, n = self.survey.variance, self.data.shape.columns
        floor = (self.penalty.l2[:n] + self.penalty.l1[:n]) / self.data.shape.rows
        variances = seen + np.maximum(floor, 1e-150)
        if not seen.all():  # a column that the survey never saw vary still might
            variances[seen == 0] += 1e-4 * np.median(seen)
        return variances

    @cached_property
    def centring(self) -> Centring:
        return Centring.of(self.survey.mean, self.variances, self.free_intercept)

    def variant(self, penalty: Penalty, data: Any = None) -> "Problem":
        """Under another penalty, on the same rows or on some like them."""
        return replace(self, data=data or self.data, penalty=penalty, known_survey=self.survey)

    def adopted(self, theta: Array, variant: "Problem") -> Array:
        """A θ for the variant's centred columns, as one for these."""
        return self.centring.centred(variant.centring.raw(theta))

    def design(self, rows: Examples) -> Design:
        """The matrix that takes centred θ to the scores of these rows."""
        return Design(rows.X, self.centring, self.intercept, self.data.threads)

    @cached_property
    def null_intercepts(self) -> Array:
        """Those of the model with no weights: the best there are, if they are free."""
        if self.free_intercept:
            return self.loss.null_scores(self.data)
        return np.zeros(self.data.outputs)

    def null_model(self) -> Array:
        """No weights, or the least that the bounds allow."""
        theta = np.zeros(self.theta_shape)
        if self.intercept:
            theta[:, -1] = self.null_intercepts
        return self.penalty.project(theta)
