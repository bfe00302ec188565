"""Each step minimises  g·d + ½ dᵀHd + Σ l1 |θ + d|  within the bounds, and searches along d.

See Lee, Sun and Saunders, "Proximal Newton-type methods for minimizing composite functions", 2014.
On wide data only a working set of the variables takes part.
"""

import math

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import PrimalPoint
from fastlin.objectives.objective import Objective, Point
from fastlin.solvers.linear.correction.rounds import Correction
from fastlin.solvers.linear.correction.sampled import correct_sample, sample_rows
from fastlin.solvers.linear.driver import Proposal
from fastlin.solvers.linear.hessian.estimate import Sampling
from fastlin.solvers.linear.line_search import search
from fastlin.solvers.linear.precision import choose_precision, prepare_for_proof
from fastlin.solvers.linear.proximal.column_model import ColumnModel
from fastlin.solvers.linear.proximal.gram_model import MODEL_ENTRY_BYTES, GramModel, gram_option
from fastlin.solvers.linear.proximal.working_set import working_set
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


class ProximalNewton:
    """It gives up once `patience` steps have been cut short, unless it is nearly there."""

    most_iterations = 2000.0
    loosest_aim = tuning.NEWTON_REACH
    decrement: float
    is_aimed: bool  # if not, the decrement is only foreseen

    def __init__(
        self, objective: Objective, start: Point | None, monitor: Monitor, patience: float = np.inf
    ) -> None:
        problem = objective.problem
        self.objective, self.monitor, self.patience = objective, monitor, patience
        choose_precision(objective, MODEL_ENTRY_BYTES * math.prod(problem.theta_shape) ** 2)
        self.point = start or objective.at_null()
        self.sampling = Sampling(problem.seed, cold=start is None)
        self.whole = gram_option(problem, None)
        self.columns: ColumnModel | None = None
        self.gram: GramModel | None = None
        self.correction: Correction | None = None  # of the proof, if one has just been tried
        self.failures = self.proofs = 0
        self.last_estimate = np.inf
        self._aim()

    @property
    def value(self) -> float:
        return self.point.value

    @property
    def estimate(self) -> float:
        rows = self.objective.problem.data.shape.rows
        looseness = max(1.0, tuning.LOOSENESS * rows / self.model.proof_rows)
        if not (self.gram and self.gram.option.passes > 3):  # a step costs less than a proof
            looseness = max(looseness, tuning.L1_LOOSENESS)
        return looseness * self.decrement / 2 / max(self.point.value, 1e-300)

    def advance(self, tol: float) -> bool:
        if self.patience <= 0 and self.point.loss < self.value / 2 and self.estimate > 100 * tol:
            return False
        objective, correction, self.correction = self.objective, self.correction, None
        pace = self.estimate / self.last_estimate
        if correction and self.model is self.columns and self._head_along(correction.step):
            pace = tuning.NEWTON_PACE
        elif correction and self.gram and self.gram.is_doubtful:
            self.gram.expire()
            self._aim()
        elif not self.is_aimed:
            self._aim()
        prepare_for_proof(objective, self.estimate, self.last_estimate, tol)
        while not self._step():
            self.failures += 1
            if self.failures > 3:
                return False
            self.point = objective.exact(self.point)
            self._aim()
        self.last_estimate = self.estimate
        if self.model is self.columns and 0 < pace * self.estimate <= tol:
            self.decrement, self.is_aimed = pace * self.decrement, False  # sweeps converge steadily
        else:
            self._aim()
        if self.estimate <= 30 * tol:  # damping would hide what is left
            self.sampling.damping = 0.0
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        objective, model = self.objective, self.model
        self.point, self.sampling.damping = objective.exact(self.point), 0.0
        self.proofs += 1
        rows = sample_rows(objective.problem, self.point, model.proof_rows, self.sampling.seed)
        self.correction = duals = correct_sample(
            objective, self.point, rows, model.invert, allowed_gap, self.monitor
        )
        duals.variables = model.variables
        duals.effort.steps_left *= 4  # a broken L1 constraint costs in the first order
        primal = PrimalPoint(self.point.theta, objective.problem.centring, self.point.loss)
        return Proposal(primal, duals)

    def _aim(self) -> None:
        problem = self.objective.problem
        self.model, self.is_aimed = self._choose_model(), True
        goal = self.model.minimise(self.point, self.monitor)
        if not problem.loss.splits:  # the loss cannot tell such a shift, so sweeps crawl along it
            shift = np.broadcast_to(problem.penalty.best_shift(goal), goal.shape)
            goal = problem.penalty.move(goal, -shift)
        self._head_for(goal)

    def _head_along(self, step: Array | None) -> bool:
        """Sweeps crawl along collinear columns, but the proof has solved for a Newton step. Returns
        whether that promises as much as they do."""
        if step is None:
            return False
        penalty, promised = self.objective.problem.penalty, self.decrement
        goal = penalty.move(self.point.theta, step)
        goal[(goal * self.point.theta < 0) & (penalty.l1 > 0)] = 0
        self.is_aimed = self._head_for(penalty.project(goal)) > promised / 10
        return self.is_aimed

    def _head_for(self, goal: Array) -> float:
        """Returns the rate at which the objective falls that way."""
        theta, self.direction = self.point.theta, goal - self.point.theta
        l1 = self.objective.problem.penalty.l1
        self.l1_change = float((np.abs(goal) - np.abs(theta)).sum(axis=0) @ l1)
        fall = -float(np.vdot(self.direction, self.point.gradient)) - self.l1_change
        self.decrement = abs(fall)
        return fall

    def _step(self) -> float:
        before, direction = self.point, self.direction
        # Beyond the goal, the L1 term changes evenly until a weight reaches zero.
        shrinking = (before.theta * direction < 0) & (self.objective.problem.penalty.l1 > 0)
        longest = max(1.0, (-before.theta[shrinking] / direction[shrinking]).min(initial=np.inf))
        if self.objective.problem.penalty.bounds is not None:
            longest = 1.0
        step, self.point = search(
            self.objective,
            before,
            direction,
            self.decrement,
            longest,
            self.l1_change,
            self.proofs > 0,
        )
        self.patience -= step < 0.5
        if self.gram:
            gain = step * self.decrement / max(before.value, 1e-300)
            self.gram.learn(step * direction, step, self.point.gradient - before.gradient, gain)
        return step

    def _choose_model(self) -> GramModel | ColumnModel:
        """A Gram matrix, once as much has been spent on sweeps as it would cost."""
        objective, gram = self.objective, self.gram
        spent = objective.passes * (5 if self.proofs else 1)
        if gram and gram.variables is None:
            return gram
        if self.whole and self.whole.passes <= tuning.WHOLE_GRAM_PASSES:
            self.gram = GramModel(objective, self.sampling, self.whole, None)
            return self.gram
        chosen = working_set(objective.problem, self.point)
        if gram and gram.covers(chosen.variables):
            return gram
        self.gram = None
        option = gram_option(objective.problem, chosen.variables)
        in_memory = isinstance(objective.problem.data, Examples)  # as sweeps over columns need
        if not (option or in_memory):
            raise ValueError(
                f"The L1 fit works on {len(chosen.variables):,} features, which is too many for "
                "Dask input. Use a smaller C, an L2 penalty, or data in memory."
            )
        earned = 5 + spent * (1 if gram is None else 5) if in_memory else np.inf
        if option and option.passes <= earned:
            self.columns = None
            self.gram = GramModel(objective, self.sampling, option, chosen.variables)
            return self.gram
        self.columns = self.columns or ColumnModel(objective)
        self.columns.work_on(chosen)
        return self.columns
