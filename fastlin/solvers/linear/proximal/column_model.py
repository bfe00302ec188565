"""The proximal Newton model for wide data: coordinate descent on columns, with the exact Hessian.

See Yuan, Ho and Lin, "An improved GLMNET for L1-regularized logistic regression", 2012.
"""

from typing import NamedTuple

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.data.rows import Shape
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.penalties import Penalty
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.factors import Inverse
from fastlin.solvers.linear.hessian.strip import StripInverse
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.linear.proximal.one_hot import one_hot_blocks, shift_blocks
from fastlin.solvers.linear.proximal.working_set import WorkingSet
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


class Place(NamedTuple):
    x: Array  # the working set's weights
    scores: Array
    slopes: Array
    value: float


class ColumnModel:
    """Copies the columns of the working sets that it is given."""

    def __init__(self, objective: Objective) -> None:
        problem = self.problem = objective.problem
        self.objective = objective
        assert isinstance(problem.data, Examples)
        self.data, self.seed = problem.data, problem.seed
        self.losses = self.data.losses(problem.loss.name)
        self.proof_rows = float(self.data.X.rows)
        self.store = loops.ColumnStore(self.data.X, problem.centring.centre, self.data.threads)
        self.blocks = one_hot_blocks(problem)
        # A rare feature's rows may have no curvature, so its step is bounded, in units of score.
        self.radius = 2.0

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
        """Sweeps until little is left to gain. A few rows soon move so far that the model fails
        them, and it is then taken anew, which needs the working set's columns alone."""
        chosen, self.seed = (self.chosen.outputs, self.chosen.features), self.seed + 1
        x, penalty = point.theta[chosen], self.problem.penalty.take(self.chosen.features)
        sweeps = loops.ColumnSweeps(
            self.store, *chosen, point.gradient[chosen], x, penalty.l1, penalty.l2, penalty.bounds,
            self.seed,
        )  # fmt: skip
        scores = self.problem.design(self.data).times(point.theta)
        here, gained = self._place(x.copy(), scores, penalty), 0.0
        self._expand(sweeps, here, here)
        for count in range(1, tuning.MOST_SWEEPS):
            gained += (gain := sweeps.sweep(0.0, tuning.OVERRELAXATION * (count > 1)))
            # Gains dwindle slowly; but after a long step, the working set is out of date.
            is_done = gain * count <= tuning.LAST_GAIN * gained or gained > 0.05 * point.value
            for _ in range(0 if is_done else tuning.SHORT_SWEEPS):
                gained += (gain := sweeps.sweep(12 * gain, tuning.OVERRELAXATION))
            if np.abs(moves := sweeps.score_changes()).max() > tuning.STALE_SCORE:
                before, here = here, self._backtrack(here, x, moves, penalty, sweeps.at_radius)
                if here is before:  # the search along the whole step must do better
                    break
                x[:] = here.x
                if not is_done:
                    self._expand(sweeps, here, before)
            if is_done or monitor.out_of_time():
                break
        self.objective.spent += tuning.SWEEP_PASSES * count * len(x) / point.theta.size
        goal = point.theta.copy()
        goal[chosen] = x
        shift_blocks(self.problem, self.blocks, goal)
        return goal

    def _place(self, x: Array, scores: Array, penalty: Penalty) -> Place:
        loss, slopes = self.losses.at(scores)
        return Place(x, scores, slopes, loss + penalty(x[None]))

    def _backtrack(
        self, start: Place, x: Array, moves: Array, penalty: Penalty, at_radius: bool
    ) -> Place:
        """The first lower place on the way to x, or else the start."""
        for step in 0.5 ** np.arange(8):
            along = x.copy() if step == 1 else start.x + step * (x - start.x)
            place = self._place(along, start.scores + step * moves, penalty)
            if place.value < start.value:
                self.radius = max(self.radius * (0.5 if step < 1 else 1.5**at_radius), 0.5)
                return place
        return start

    def _expand(self, sweeps: loops.ColumnSweeps, here: Place, before: Place) -> None:
        hessians = self.problem.loss.hessians(here.slopes, self.data.score_weights())
        weighted = np.maximum(hessians.diagonal, 1e-20, dtype=np.float32)
        p = None if hessians.mixing is None else hessians.mixing.astype(np.float32)
        sweeps.expand(weighted, p, (here.slopes - before.slopes).astype(np.float32), self.radius)

    def invert(self, system: NewtonSystem) -> Inverse:
        design, curvatures = system.design, system.hessians.curvatures()
        width = costs.strip_option(self.problem, Shape.of(design.X), tuning.STRIP_SHARES[0]).head
        rows, totals = np.arange(design.X.rows), curvatures.sum(axis=1) + 1e-300
        factors = curvatures.mean(axis=0)
        return StripInverse(design, rows, factors, totals, system.ridge, width, system.active)
