"""Chooses the solvers for a linear problem. A wrong choice costs time, never correctness."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.objective import Objective
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.barrier import barrier
from fastlin.solvers.linear.driver import Driver, MakeSolver, Rationed
from fastlin.solvers.linear.dual_descent import dual_descent
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.lagrangian.multipliers import Lagrangian
from fastlin.solvers.linear.proximal.continuation import Continuation
from fastlin.solvers.linear.proximal.newton import ProximalNewton
from fastlin.solvers.linear.quasi_newton import QuasiNewton
from fastlin.solvers.linear.row_space import RowSpace, row_space_cost
from fastlin.solvers.linear.small import exact_cost, exact_solver, is_small
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.tuning import linear as tuning

VANISHING_RIDGE = 1e-3  # times a column's variance and the weight of one row


def solve(
    problem: Problem, start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    """θ within `tol` of the optimum, or as near as the monitor's budget allows."""
    if is_small(problem):
        return finish(small_driver(problem, start, monitor), tol)
    return _solve_adaptively(problem, start, tol, monitor)


def small_driver(problem: Problem, start: Array | None, monitor: Monitor) -> Driver:
    return Driver(Objective(problem), [exact_solver], start, monitor)


def finish(small: Driver, tol: float) -> tuple[Array, Outcome]:
    outcome = small.run(tol)
    if small.exhausted:
        return _solve_adaptively(small.problem, small.theta, tol, small.monitor)
    return small.theta, outcome


def _solve_adaptively(
    problem: Problem, start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    separable = problem.loss.splits and problem.data.outputs > 1
    if separable and isinstance(problem.data, Examples) and not shares_work(problem):
        return _solve_each_output(problem, solvers_for, start, tol, monitor)
    driver = Driver(Objective(problem), solvers_for(problem), start, monitor)
    outcome = _run_to_the_end(driver, tol)
    if separable and driver.exhausted and _is_hinged(problem):
        return _solve_each_output(problem, _lagrangian_first, driver.theta, tol, monitor)
    if outcome.separating is not None and not driver.all_separated:
        return _moderate(problem, driver.theta, outcome, tol, monitor)
    return driver.theta, outcome


def _run_to_the_end(driver: Driver, tol: float) -> Outcome:
    """The barrier method is too slow to be worth a few last digits."""
    outcome = driver.run(tol)
    is_stuck = driver.exhausted and outcome.gap > tuning.FIRST_PROOF
    return driver.run(tol) if is_stuck and driver.hand_over(barrier) else outcome


def solvers_for(problem: Problem) -> list[MakeSolver]:
    """Each takes over if the one before gives up."""
    if problem.penalty.has_kinks:
        proximal = partial(ProximalNewton, patience=tuning.SHORT_STEPS)
        return _with_direct(problem, [proximal, Continuation])
    solvers: list[MakeSolver] = []
    if isinstance(problem.data, Examples) and ((wide := is_wide(problem)) or _suits_lanes(problem)):
        solvers.append(dual_descent)
        if problem.data.labelled and wide:  # what is left goes label by label
            return solvers
    if not _is_hinged(problem):
        return _with_direct(problem, [*solvers, QuasiNewton])
    if problem.loss.smooth:
        solvers.append(partial(QuasiNewton, patience=tuning.SQUARED_HINGE_PATIENCE))
    if problem.data.outputs == 1:
        return _with_direct(problem, [*solvers, Lagrangian])
    return _with_direct(problem, solvers) if row_space_cost(problem) < np.inf else solvers


def driver_for(problem: Problem, start: Array | None, monitor: Monitor) -> Driver:
    """For a caller that goes on from one proof to the next."""
    first: list[MakeSolver] = [exact_solver] if is_small(problem) else []
    return Driver(Objective(problem), first + solvers_for(problem), start, monitor)


def _lagrangian_first(problem: Problem) -> list[MakeSolver]:
    return _with_direct(problem, [Lagrangian])


def _direct(problem: Problem) -> tuple[float, MakeSolver]:
    """The cheapest method whose cost hardly depends on the data's values, with that cost."""
    exact, by_rows = exact_cost(problem), row_space_cost(problem)
    if exact <= by_rows:
        return exact, exact_solver
    return by_rows, partial(RowSpace, drivers_for=_drivers_for)


def _with_direct(problem: Problem, adaptive: list[MakeSolver]) -> list[MakeSolver]:
    """The adaptive solvers may spend a share of what a direct method would, and then it takes
    over. If it fails too, the last of them goes on."""
    cost, direct = _direct(problem)
    if cost == np.inf:
        return adaptive
    passes = tuning.RATION * cost / costs.pass_cost(problem.data.shape, problem.data.outputs)
    ration = max(passes, tuning.LEAST_RATION)
    first: list[MakeSolver] = [Rationed(solver, ration) for solver in adaptive]
    if passes < tuning.LEAST_RATION and direct is not exact_solver:
        first = []
    return [*first, direct, *adaptive[-1:]]


def _drivers_for(problem: Problem[Examples], monitor: Monitor) -> list[Driver]:
    parts, data = [problem], problem.data
    if problem.loss.splits and not is_small(problem):
        parts = [replace(problem, data=data.one_against_rest(c)) for c in range(data.outputs)]
    return [driver_for(part, None, monitor.branch()) for part in parts]


def is_wide(problem: Problem) -> bool:
    """Whether there are too many features for a Gram matrix, which favours the dual."""
    shape = problem.data.shape
    if not shape.sparse:
        return not problem.loss.smooth and shape.columns > max(shape.rows / 2, 200)
    if (
        problem.loss.smooth
        and costs.primal_epochs(shape, problem.data.outputs) < tuning.USUAL_EPOCHS
    ):
        return False
    structure = costs.Structure.SHARED if problem.data.outputs > 1 else costs.Structure.BLOCKS
    cheapest = costs.gram_option(problem, shape, structure)
    return cheapest is None or cheapest.passes > tuning.AFFORDABLE_PASSES


def _moderate(
    problem: Problem, theta: Array, separated: Outcome, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    """How far the separating columns have gone is an accident of the path. A vanishing ridge on
    them alone gives moderate coefficients instead, and shows any further separation."""
    assert separated.separating is not None
    columns, l2 = separated.separating, problem.penalty.l2.copy()
    l2[columns] = VANISHING_RIDGE * problem.data.lightest * problem.variances[columns]
    if (l2 == problem.penalty.l2).all():
        return theta, separated
    penalty = replace(problem.penalty, l2=l2)
    moderate, outcome = solve(problem.variant(penalty), None, min(tol, 1e-6), monitor.branch())
    if outcome.stop not in (None, Stop.SEPARATION):
        return theta, separated
    if outcome.separating is not None:
        columns = np.append(columns, outcome.separating[~np.isin(outcome.separating, columns)])
    objective = outcome.objective - problem.scale * (penalty(moderate) - problem.penalty(moderate))
    monitor.conclude(objective, separated.gap)
    return moderate, replace(separated, objective=objective, separating=columns)


def _is_hinged(problem: Problem) -> bool:
    """Whether the Lagrangian applies."""
    in_memory = isinstance(problem.data, Examples)
    return problem.loss.hinged and in_memory and not problem.penalty.has_kinks


def shares_work(problem: Problem) -> bool:
    """Whether the outputs can share each pass, each epoch, or the rows' products."""
    one_pass = costs.pass_cost(problem.data.shape, 1) * problem.data.outputs
    if tuning.RATION * row_space_cost(problem) < tuning.LEAST_RATION * one_pass:
        return True
    if problem.penalty.has_kinks:
        return False
    return _suits_lanes(problem) or (problem.loss.smooth and not is_wide(problem))


def _suits_lanes(problem: Problem) -> bool:
    """Whether dual descent should have an output in each lane of a vector."""
    shape, k = problem.data.shape, problem.data.outputs
    if not (shape.sparse and problem.loss.splits and k >= tuning.FEWEST_LANES):
        return False
    if 60.0 * k * (shape.rows + shape.columns) > costs.memory_allowance(problem):
        return False
    if not problem.loss.hinged:  # then no output could drop rows, were it alone
        return True
    squares = problem.survey.variance + problem.survey.mean**2
    stiffness = squares @ (1 / (problem.penalty.l2[: shape.columns] + 1e-300))
    return bool(stiffness < tuning.LANE_STIFFNESS)


def _solve_each_output(
    problem: Problem[Examples],
    choose: Callable[[Problem], Sequence[MakeSolver]],
    start: Array | None,
    tol: float,
    monitor: Monitor,
) -> tuple[Array, Outcome]:
    data, theta, wide = problem.data, np.empty(problem.theta_shape), is_wide(problem)
    survey = None if wide else problem.survey

    def solve_one(output: int, branch: Monitor, threads: int) -> tuple[None, Outcome]:
        rows = replace(data.one_against_rest(output), threads=threads)
        binary = replace(problem, data=rows, known_survey=survey)
        own_start = None if start is None else start[output : output + 1]
        driver = Driver(Objective(binary), choose(binary), own_start, branch)
        outcome = _run_to_the_end(driver, tol)
        theta[output] = driver.theta
        return None, outcome

    # Small problems spend their time in Python, and those with Gram matrices thread well alone.
    workers = data.threads if wide and data.X.entries > 1e5 else 1
    _, outcomes = monitor.solve_each(solve_one, range(data.outputs), data.threads, workers)
    return theta, Outcome.total(outcomes)
