"""The proximal Newton model for wide data: coordinate descent on columns, with the exact Hessian.

See Yuan, Ho and Lin, "An improved GLMNET for L1-regularized logistic regression", 2012.
"""

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples, LocalCurvature
from fastlin.data.matrices import Array
from fastlin.data.rows import Shape
from fastlin.objectives.objective import Objective, Point
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.factors import Inverse
from fastlin.solvers.linear.hessian.strip import StripInverse
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.linear.proximal.working_set import WorkingSet
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


class ColumnModel:
    """Copies the columns of the working sets that it is given."""

    def __init__(self, objective: Objective) -> None:
        problem = self.problem = objective.problem
        self.objective = objective
        assert isinstance(problem.data, Examples)
        self.data, self.seed = problem.data, problem.seed
        self.proof_rows = float(self.data.X.rows)
        self.store = loops.ColumnStore(self.data.X, problem.centring.centre, self.data.threads)
        # A rare feature's rows may have no curvature, so its step is bounded, in units of score.
        self.radius, self.at_radius = 2.0, False

    @property
    def variables(self) -> Array | None:
        """Those that a proof may correct with: the working set's, if a copy of them fits."""
        shape, variables = self.data.shape, self.chosen.variables
        copy = min(shape.bytes, 12 * shape.rows * len(variables))
        return variables if copy < 2 * costs.memory_allowance(self.problem) else None

    def work_on(self, chosen: WorkingSet) -> None:
        self.chosen = chosen
        if not self.store.has(chosen.variables).all():  # it costs a pass, so take the likely too
            self.store.add(np.append(chosen.variables, chosen.likely))

    def minimise(self, point: Point, monitor: Monitor) -> Array:
        assert isinstance(point.curvature, LocalCurvature)
        penalty, outputs, features = self.problem.penalty, self.chosen.outputs, self.chosen.features
        x, self.seed = point.theta[outputs, features], self.seed + 1
        sweeps = loops.ColumnSweeps(
            self.store,
            point.curvature.values,
            point.curvature.passes.single_weights,
            not self.problem.loss.splits,
            outputs,
            features,
            point.gradient[outputs, features],
            x,
            penalty.l1[features],
            penalty.l2[features],
            penalty.take(features).bounds,
            self.radius,
            self.seed,
        )
        count = _descend(sweeps, 0.05 * point.value, monitor)
        self.objective.spent += tuning.SWEEP_PASSES * count * len(x) / point.theta.size
        goal = point.theta.copy()
        goal[outputs, features], self.at_radius = x, sweeps.at_radius
        return goal

    def learn(self, moved: Array, step: float, change: Array, relative_gain: float) -> None:
        if step < 1:
            self.radius = max(self.radius / 2, 0.5)
        elif self.at_radius:
            self.radius *= 1.15 if relative_gain > 1e-3 else 2

    def invert(self, system: NewtonSystem) -> Inverse:
        design, curvatures = system.design, system.hessians.curvatures()
        width = costs.strip_option(self.problem, Shape.of(design.X), tuning.STRIP_SHARES[0]).head
        rows, totals = np.arange(design.X.rows), curvatures.sum(axis=1) + 1e-300
        factors = curvatures.mean(axis=0)
        return StripInverse(design, rows, factors, totals, system.ridge, width, system.active)


def _descend(sweeps: loops.ColumnSweeps, plenty: float, monitor: Monitor) -> int:
    """Until little is left to gain. Returns the number of whole sweeps."""
    gained = 0.0
    for count in range(1, tuning.MOST_SWEEPS):
        gain = sweeps.sweep(0.0, tuning.OVERRELAXATION if count > 1 else 0.0)
        gained += gain
        # Gains dwindle slowly, so allow for as many sweeps again; but after a long step, the model
        # is out of date.
        if gain * count <= 0.15 * gained or gained > plenty or monitor.out_of_time():
            break
        for _ in range(20):  # a few short, collinear columns hold most of what is left
            gain = sweeps.sweep(12 * gain, tuning.OVERRELAXATION)
            gained += gain
    return count
