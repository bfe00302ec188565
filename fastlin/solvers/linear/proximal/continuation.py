"""Follows the regularisation path down to the penalty that is asked for.

On separable data a weak L1 penalty makes nearly a linear program, in which Newton's model holds for
only a short way. From the solution for a somewhat stronger penalty, that is far enough. See Hale,
Yin and Zhang, "Fixed-point continuation for l1-minimization", 2008.
"""

import numpy as np

from fastlin.objectives.objective import Objective, Point
from fastlin.solvers.linear.driver import Proposal
from fastlin.solvers.linear.proximal.newton import ProximalNewton
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


class Continuation:
    """An iteration is a stage of the path; and from its end, a proximal Newton step."""

    most_iterations = ProximalNewton.most_iterations
    loosest_aim = ProximalNewton.loosest_aim

    def __init__(self, objective: Objective, start: Point | None, monitor: Monitor) -> None:
        self.objective, self.monitor = objective, monitor
        self.point, l1 = objective.at_null(), objective.problem.penalty.l1
        # Times this, the penalty leaves no weights.
        self.factor = float((np.abs(self.point.gradient) / np.where(l1 > 0, l1, np.inf)).max())
        self.ratio = tuning.PATH_RATIO
        self.last: ProximalNewton | None = None

    @property
    def value(self) -> float:
        return self.last.value if self.last else self.point.value

    @property
    def estimate(self) -> float:
        return self.last.estimate if self.last else 1.0

    def advance(self, tol: float) -> bool:
        self.factor /= self.ratio
        if self.factor <= 1:
            return self._last_stage().advance(tol)
        problem = self.objective.problem
        stronger = problem.variant(problem.penalty.scaled(self.factor))
        objective = Objective(stronger, self.objective)
        theta = stronger.adopted(self.point.theta, problem)
        stage, steps = ProximalNewton(objective, objective(theta), self.monitor), 0
        while stage.estimate > tuning.STAGE_GAP and steps < 30 and not self.monitor.out_of_time():
            steps += 1 if stage.advance(0.0) else 30
        self.objective.spent += objective.spent
        self.ratio = 2 * self.ratio if steps <= 2 else tuning.PATH_RATIO
        self.point = self.objective(problem.adopted(stage.point.theta, stronger))
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        solver = self.last or ProximalNewton(self.objective, self.point, self.monitor)
        return solver.propose(allowed_gap)

    def _last_stage(self) -> ProximalNewton:
        self.last = self.last or ProximalNewton(self.objective, self.point, self.monitor)
        return self.last
