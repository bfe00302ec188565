"""L-BFGS from a sampled Hessian, for the smooth losses under an L2 penalty or none.

The step is −H⁻¹g, with H the sampled Hessian as corrected by the steps since it was drawn. See
Byrd, Chin, Neveitt and Nocedal, "On the use of stochastic Hessian information in optimization
methods for machine learning", 2011.
"""

import math
from collections.abc import Iterator

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import DualPoint, PrimalPoint
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.penalties import Penalty
from fastlin.solvers.linear.correction.sampled import correct_sample, sample_rows
from fastlin.solvers.linear.driver import Proposal
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.estimate import Hessian
from fastlin.solvers.linear.line_search import search
from fastlin.solvers.linear.precision import choose_precision, prepare_for_proof
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


class QuasiNewton:
    """It gives up after `patience` steps, unless it is nearly there. `like` has solved a problem
    of much the same curvature, and lends that."""

    most_iterations = 5000.0
    loosest_aim = tuning.NEWTON_REACH
    age: int  # passes since the Hessian was refreshed

    def __init__(
        self,
        objective: Objective,
        start: Point | None,
        monitor: Monitor,
        patience: float = np.inf,
        like: "QuasiNewton | None" = None,
    ) -> None:
        problem = objective.problem
        self.objective, self.monitor, self.patience = objective, monitor, patience
        choose_precision(objective, costs.hessian_bytes(problem))
        self.point = start or _cold_start(objective, monitor)
        if like is None:
            size = math.prod(problem.theta_shape)
            room = int(costs.memory_allowance(problem) / (2 * 16 * size))
            self.secants = loops.Secants(min(tuning.SECANTS, 2 + room), size)
            self.hessian = Hessian(problem, cold=start is None)
            self.scale = 1.0  # corrects the size of a rough Hessian's inverse
            self._refresh()
        else:
            self.secants, self.hessian = like.secants, like.hessian
            self.age, self.scale, self.secant_scalings = like.age, like.scale, 1
        self.steps = self.failures = self.proofs = 0
        self.newton_step: Array | None = None  # that the proof has found
        self.last_estimate = np.inf
        self._aim()

    @property
    def value(self) -> float:
        return self.point.value

    @property
    def estimate(self) -> float:
        """The Newton decrement gᵀH⁻¹g is about twice the error, and the proof is looser."""
        rows = self.objective.problem.data.shape.rows
        looseness = max(1.0, tuning.LOOSENESS * rows / self.hessian.sampling.size)
        return self.error * looseness * tuning.PROOF_MARGIN * (1 if self.hessian.is_true else 2)

    @property
    def error(self) -> float:
        return self.decrement / 2 / max(self.point.value, 1e-300)

    def advance(self, tol: float) -> bool:
        if self.steps >= self.patience * (1 if self.estimate > 100 * tol else 2):
            return False
        if self.newton_step is not None and not self.hessian.is_true:
            self._head(self.newton_step)
        self.newton_step = None
        prepare_for_proof(self.objective, self.estimate, self.last_estimate, tol)
        while not (step := self._step()):
            self.failures += 1
            if self.failures > 2:
                return False
            # Start afresh, with everything as exact as it can be.
            self.point, self.secants.count = self.objective.exact(self.point), 0
            self.hessian.single = False
            self._refresh()
            self._aim()
        self.steps += 1
        self.last_estimate, last_decrement = self.estimate, self.decrement * (step == 1)
        self._aim()
        if self.estimate <= 30 * tol:  # damping would hide what is left
            self.hessian.sampling.damping = 0.0
        if self.estimate > tol and self._is_stale(step, last_decrement):
            self._refresh()
            self._aim()
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        self.proofs += 1
        if self.point.single:
            self.point = self.objective.exact(self.point)
            self._aim()
        self.objective.single, self.hessian.sampling.damping = False, 0.0
        primal = PrimalPoint(self.point.theta, self.objective.problem.centring, self.point.loss)
        return Proposal(primal, self._duals(allowed_gap))

    def _duals(self, allowed_gap: float) -> Iterator[DualPoint]:
        objective, hessian, point = self.objective, self.hessian, self.point
        problem, sampling = objective.problem, hessian.sampling
        # With the Hessian's own seed, much the same rows are drawn, which its factor then fits.
        rows = sample_rows(problem, point, sampling.proof_rows(problem), sampling.seed)
        duals = correct_sample(
            objective, point, rows, lambda _: hessian.solve, allowed_gap, self.monitor
        )
        duals.effort.steps_left *= self.proofs  # soon there is no better point left to offer
        for dual in duals:
            if rows.examples is problem.data:  # then its step is Newton's own
                self.newton_step = dual.step
            yield dual

    def _aim(self) -> None:
        direction = -self.point.gradient
        self.secants.first_loop(direction)
        direction = self.hessian.solve(direction)
        if self.scale != 1:
            direction *= self.scale
        self.secants.second_loop(direction)
        self._head(direction)

    def _head(self, direction: Array) -> None:
        self.direction = np.ascontiguousarray(direction)
        self.decrement = abs(float(np.vdot(direction, self.point.gradient)))

    def _step(self) -> float:
        """Moves along the direction and learns from it. Returns the length, or 0 if none helps."""
        objective, before, direction = self.objective, self.point, self.direction
        passes, thorough = objective.passes, self.proofs > 0 and self.hessian.is_true
        step, self.point = search(objective, before, direction, self.decrement, thorough=thorough)
        self.age += objective.passes - passes
        self.hessian.sampling.adapt(step, step * 2 * self.error)
        if not step:
            return step
        self.secants.add(direction, step, before.gradient, self.point.gradient)
        if not self.hessian.is_true and self.secant_scalings:  # sᵀy / yᵀH⁻¹y
            self.secant_scalings -= 1
            change = self.point.gradient - before.gradient
            along = step * np.vdot(direction, change)
            across = np.vdot(change, self.hessian.solve(change))
            if along > 0 and across > 0:
                self.scale = float(along / across)
        return step

    def _is_stale(self, step: float, last_decrement: float) -> bool:
        """Whether progress is slow, and the passes since the last refresh have paid for another."""
        hessian, passes = self.hessian, self.objective.passes
        gain = tuning.FRESH_GAINS[bool(hessian.passes > 1)]
        if not self.age or (hessian.is_true and gain * self.decrement <= last_decrement):
            return False
        if hessian.upgrade(passes):
            self.scale = 1.0
            return True
        wait = 0.7 * hessian.passes
        if hessian.is_true or step < 0.1:
            return self.age >= wait
        # A rough Hessian gains little from a refresh, and less if it was made near the optimum.
        has_moved = hessian.value > (1 + tuning.STALE_FALL) * self.value
        return self.age >= max(wait if has_moved else 4 * wait, passes / 2)

    def _refresh(self) -> None:
        if self.hessian.is_true:  # old secants would only spoil it
            self.secants.count = 0
        self.hessian.refresh(self.objective, self.point)
        self.age, self.secant_scalings = 0, tuning.SCALINGS


def _cold_start(objective: Objective, monitor: Monitor) -> Point:
    if (rough := _rough_solution(objective, monitor)) is not None:
        point = objective(rough)
        if point.value < objective.null_value:
            return point
    return objective.at_null()


def _rough_solution(objective: Objective, monitor: Monitor) -> Array | None:
    """Makes the early, crude steps on a fraction of the rows, where passes are cheap."""
    problem, (k, size) = objective.problem, objective.problem.theta_shape
    rows_per_variable = problem.data.shape.rows / (tuning.THINNING * size)
    if rows_per_variable < 6 or costs.pass_cost(problem.data.shape, k) < 8 * tuning.CALL_COST:
        return None
    thinned = problem.data.thinned(tuning.THINNING)
    if thinned is None or thinned.class_totals.min() < 3:
        return None
    # A start that overfits is worse than none, so few rows get more than their share of the ridge.
    l2, n = problem.penalty.l2.copy(), problem.data.shape.columns
    l2[:n] = np.maximum(l2[:n], 1e-3) / min(tuning.THINNING, rows_per_variable / 40)
    smaller = problem.variant(Penalty(l2, np.zeros(size)), thinned)
    solver = QuasiNewton(Objective(smaller), None, monitor, patience=15)
    goal = min(tuning.ROUGH_GAP, size * k / thinned.shape.rows)  # their optimum is about so far off
    while not monitor.out_of_time() and solver.advance(0.0) and solver.error > goal:
        pass
    return problem.adopted(solver.point.theta, smaller)
