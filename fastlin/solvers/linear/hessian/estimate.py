"""The estimate of the Hessian that steers Newton's method and the proof's correction."""

import numpy as np

from fastlin._native import cholesky
from fastlin.data.design import Design
from fastlin.data.matrices import Array
from fastlin.data.rows import Sample
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.costs import Option, Structure
from fastlin.solvers.linear.hessian.factors import Factors, Inverse
from fastlin.solvers.linear.hessian.strip import StripInverse
from fastlin.solvers.tuning import linear as tuning


class Sampling:
    """Draws the rows for each estimate, and damps it as Levenberg and Marquardt do.

    Rows far from the boundary have next to no curvature, yet a long step runs into them. So a share
    of each column's variance is added: more after a step is cut short, less after a full one.
    """

    def __init__(self, seed: int, cold: bool) -> None:
        self.seed, self.cold = seed, cold
        self.damping = tuning.COLD_DAMPING * cold
        self.damped = False  # whether the last estimate was, by enough to show beside the ridge
        self.size = 0.0  # of the last sample
        self._per_gain = tuning.DAMPING_PER_GAIN
        self._largest: Array | None = None  # entry of each column

    def draw(self, objective: Objective, point: Point, option: Option) -> tuple[Sample, Array]:
        """The sample, and what to add to the diagonal of each output's Hessian."""
        problem, structure = objective.problem, option.structure
        # Many steps are a sign that the sample is too small, while the first is crude anyway.
        earned = tuning.SAMPLE_GROWTH * (objective.passes - 10) / max(option.row_passes, 1e-30)
        self.size = min(max(option.rows, earned), costs.largest_sample(problem, structure))
        if self.cold and option.rows * option.row_passes > 1 and structure != Structure.STRIP:
            self.size *= 0.3
        self.seed, self.cold = self.seed + 1, False
        sample = point.curvature.sample(self.size, structure.grouping, self.seed)
        objective.spent += option.fixed_passes + self.size * option.row_passes
        k = problem.data.outputs
        outputs = k / 2 if structure is Structure.COUPLED else len(sample.starts) - 1
        diagonal, n = np.full(problem.theta_shape[1], self.damping + 1e-30), len(problem.variances)
        diagonal[:n] *= problem.variances
        if problem.free_features:  # a constant column's gradient is all rounding error
            diagonal[:n] += 1e-12 * np.square(
                problem.centring.centre * (problem.survey.variance == 0)
            )
        diagonal *= sample.factors.sum() / outputs + 1e-30
        self.damped = self.damping > 0 and bool((diagonal > 0.1 * problem.penalty.l2)[:n].any())
        was_cut, is_early = self._per_gain > 1, objective.passes < tuning.TRUSTED_PASSES
        is_tame = problem.survey.tails < 1e3 and not problem.penalty.has_kinks
        if structure is Structure.COUPLED and was_cut and is_early and is_tame:
            return sample, diagonal + self._trust_region(problem, point, sample)
        return sample, diagonal

    def _trust_region(self, problem: Problem, point: Point, sample: Sample) -> Array:
        """A class has no curvature along a category that it never meets. With |g| × the column's
        largest entry / r added, no one weight moves a score by more than r."""
        if self._largest is None:
            rows = sample.rows[:: len(sample.rows) // 3000 + 1].copy()
            design = problem.design(sample.examples)
            _, self._largest = design.column_sizes(rows, np.ones(len(rows)))
        return np.abs(point.gradient) * self._largest / tuning.TRUSTED_SCORE

    def proof_rows(self, problem: Problem) -> float:
        """One sample serves all outputs there, so it is larger while that is cheap."""
        larger = min(self.size * min(problem.data.outputs, 3), problem.data.shape.rows / 5)
        return max(self.size, larger)

    def adapt(self, step: float, relative_gain: float) -> None:
        if 0 < step < 1:
            self.damping = min(max(3 * self.damping, min(relative_gain, 1e-4)), 0.1)
            self._per_gain = 1e30
        else:
            self.damping = min(self.damping / 3.5, self._per_gain * relative_gain)


class Hessian:
    """Starts with the best structure that costs only a few passes, and can `upgrade` once as much
    has been spent on passes as a better one would cost."""

    def __init__(self, problem: Problem, cold: bool) -> None:
        self.options = costs.options(problem)
        self.option = self.options[0]
        self.upgrade(tuning.AFFORDABLE_PASSES)
        self.problem = problem
        self.sampling = Sampling(problem.seed, cold)
        k, size = problem.theta_shape
        self.single = size * (1 if problem.loss.splits else k) > tuning.SINGLE_VARIABLES
        self.inverse: Inverse | None = None
        self.value = np.inf  # of the objective, where it was made

    @property
    def is_true(self) -> bool:
        return self.option.structure.is_true(self.problem)

    @property
    def passes(self) -> float:
        """What the last refresh cost."""
        return self.option.fixed_passes + self.sampling.size * self.option.row_passes

    def upgrade(self, passes_spent: float) -> bool:
        before = self.option
        for option in self.options[self.options.index(before) + 1 :]:
            if option.passes <= passes_spent:
                self.option = option
        return self.option is not before

    def refresh(self, objective: Objective, point: Point) -> None:
        problem = objective.problem
        self.inverse, self.value = None, point.value  # free it first
        sample, damping = self.sampling.draw(objective, point, self.option)
        design = problem.design(sample.examples)
        self.inverse = self._invert(design, sample, problem.penalty.l2, damping)

    def solve(self, lines: Array) -> Array:
        assert self.inverse is not None
        # A shift common to the softmax's classes only adds penalty.
        return self.problem.loss.without_shift(self.inverse(lines))

    def _invert(self, design: Design, sample: Sample, l2: Array, damping: Array) -> Inverse:
        structure, k, diagonal = self.option.structure, self.problem.data.outputs, l2 + damping
        if structure is Structure.STRIP:
            assert sample.totals is not None
            drawn = sample.rows, sample.factors, sample.totals
            return StripInverse(design, *drawn, diagonal, self.option.head)

        def build(single: bool) -> Array:
            grams = design.grams(sample.rows, sample.factors, sample.starts, single)
            return cholesky.couple(grams, k, l2) if structure is Structure.COUPLED else grams

        if structure is Structure.COUPLED:
            diagonal = np.broadcast_to(diagonal, (k, len(l2))).ravel()
        factors = Factors(build, diagonal, self.single, design.threads)
        self.single = factors.single
        if sample.totals is None:
            return factors
        scales = np.minimum(sample.totals.mean() / sample.totals, 1e3)[:, None]
        return lambda lines: factors(lines) * scales
