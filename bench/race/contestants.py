"""Who races, on which problems, and over which tolerances. To add a peer, add an entry."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from . import adapters, interfaces
from .problem import KernelDual, Linear, Problem, Solution

KERNEL_TOL = 1e-3  # Every kernel SVM means the same by `tol`, so there is no ladder.
WIDEST_DENSE = 10_000  # Beyond this many columns a Hessian, or a dense copy of X, is too large.


def _in_memory(threads: int) -> AbstractContextManager[interfaces.Conversion]:
    return nullcontext(lambda problem: problem)


@dataclass(frozen=True)
class Contestant:
    name: str
    fit: Callable[[Problem, float | None, int], Any]
    accepts: Callable[[Problem], bool]
    loosest: float = KERNEL_TOL  # The top of its ladder of tolerances,
    usual: float = KERNEL_TOL  # and a good rung to start from when time is short.
    read: Callable[[Any, Problem], Solution] = adapters.read_estimator
    stage: Callable[[int], AbstractContextManager[interfaces.Conversion]] = _in_memory
    tol_per_row: bool = False  # Its tolerance bounds a sum over the rows, not a mean.
    predicts: bool = False  # Time its kernel prediction too.
    isa: str | None = None

    def rungs(self, problem: Problem) -> tuple[float, float]:
        """Its loosest and its usual tolerance on this problem."""
        if isinstance(problem.objective, KernelDual):
            return KERNEL_TOL, KERNEL_TOL
        scale = problem.n_rows if self.tol_per_row and not sparse.issparse(problem.X) else 1
        return self.loosest * scale, self.usual * scale


def linear(
    *losses: str,
    penalty: Callable[[float], bool] = lambda l1_ratio: l1_ratio == 0,
    multiclass: bool = False,
    weights: bool = False,
    unpenalised: bool = False,
    hessian: bool = False,
    dense_only: bool = False,
) -> Callable[[Problem], bool]:
    """The test for linear problems within a peer's abilities."""

    def accepts(problem: Problem) -> bool:
        objective, binary = problem.objective, problem.n_classes == 2
        unknowns = problem.X.shape[1] * (1 if binary else problem.n_classes)
        return (
            isinstance(objective, Linear)
            and objective.loss in losses
            and penalty(objective.l1_ratio)
            and (multiclass or binary)
            and (weights or problem.weights is None)
            and (unpenalised or np.isfinite(objective.C))
            and not (hessian and unknowns > WIDEST_DENSE)
            and not (dense_only and sparse.issparse(problem.X))
        )

    return accepts


def _has_l1(l1_ratio: float) -> bool:
    return l1_ratio > 0


def _is_unmixed(l1_ratio: float) -> bool:
    return l1_ratio in (0, 1)


def _liblinear_accepts(problem: Problem, dual: bool, weights: bool = False) -> bool:
    objective = problem.objective
    return (
        isinstance(objective, Linear)
        and adapters.liblinear_solver(objective, dual) is not None
        and np.isfinite(objective.C)
        and (objective.loss != "logistic" or problem.n_classes == 2)  # It has no softmax.
        and (weights or problem.weights is None)
    )


def _is_kernel(problem: Problem) -> bool:
    return isinstance(problem.objective, KernelDual)


def _has_named_kernel(problem: Problem) -> bool:
    return _is_kernel(problem) and problem.objective.kernel in adapters.LIBSVM_KERNELS


def _sklearn(solver: str, usual: float, **abilities: Any) -> Contestant:
    accepts = linear("logistic", multiclass=True, weights=True, unpenalised=True, **abilities)
    fit = partial(adapters.fit_sklearn, solver=solver)
    return Contestant(f"sklearn-{solver}", fit, accepts, 1, usual)


def _liblinear(name: str, fit: Callable, weights: bool = False, **rest: Any) -> list[Contestant]:
    """The primal and the dual solvers of one packaging of LIBLINEAR."""
    return [
        Contestant(
            f"{name}-{form}",
            partial(fit, dual=dual),
            partial(_liblinear_accepts, dual=dual, weights=weights),
            loosest,
            usual,
            **rest,
        )
        for form, dual, loosest, usual in [("primal", False, 1, 1e-3), ("dual", True, 100, 0.1)]
    ]


FASTLIN = Contestant("fastlin", adapters.fit_fastlin, lambda _: True, 0.1, 0.1, predicts=True)
FASTLIN_AVX2 = replace(FASTLIN, name="fastlin-avx2", isa="avx2")

# fmt: off
PEERS = [
    _sklearn("lbfgs", 1e-4),
    _sklearn("newton-cg", 1e-4),
    _sklearn("newton-cholesky", 1e-3, hessian=True),
    _sklearn("saga", 1e-2, penalty=_has_l1),
    _sklearn("newton-cd", 1e-3, penalty=_has_l1),  # These two need scikit-learn 1.10.
    _sklearn("newton-cd-gram", 1e-3, penalty=_has_l1, hessian=True),
    *_liblinear("sklearn", adapters.fit_sklearn, weights=True),
    *_liblinear("liblinear", adapters.fit_liblinear, read=adapters.read_liblinear),
    Contestant("intelex-lbfgs", adapters.fit_intelex,
               linear("logistic", multiclass=True, weights=True, unpenalised=True),
               1, 1e-4, tol_per_row=True),
    Contestant("snapml", adapters.fit_snapml,
               linear("logistic", "hinge", "squared_hinge", weights=True), 0.1, 1e-4),
    Contestant("cyanure", adapters.fit_cyanure,
               linear("logistic", "squared_hinge", penalty=_is_unmixed, multiclass=True),
               1, 0.01, adapters.read_cyanure),
    Contestant("glum", adapters.fit_glum,
               linear("logistic", penalty=lambda _: True, weights=True, unpenalised=True,
                      hessian=True),
               1, 1e-3),
    Contestant("rehline", adapters.fit_rehline,
               linear("hinge", "squared_hinge", weights=True, dense_only=True), 100, 0.1),
    Contestant("skglm", adapters.fit_skglm, linear("logistic", penalty=_has_l1), 0.1, 1e-4),

    Contestant("sklearn-svc", adapters.fit_sklearn, _is_kernel),
    Contestant("libsvm", adapters.fit_libsvm,
               lambda problem: _has_named_kernel(problem) and problem.weights is None,
               read=adapters.read_libsvm),
    Contestant("intelex-svc", adapters.fit_intelex, _has_named_kernel),
    Contestant("intelex-float32", adapters.fit_intelex,
               lambda problem: _has_named_kernel(problem) and problem.X.shape[1] <= WIDEST_DENSE,
               stage=lambda _: nullcontext(adapters.as_dense_float32), predicts=True),
]

# These race only where a case names them.
OTHER_INTERFACES = [
    Contestant("fastlin-function", adapters.fit_svm_smo, _is_kernel, read=adapters.read_svm_smo),
    Contestant("fastlin-command", interfaces.fit_fastlin_command, linear("logistic"), 0.1, 0.1,
               interfaces.read_fastlin_file, interfaces.stage_file),
    *_liblinear("liblinear-train", interfaces.fit_liblinear_command,
                read=interfaces.read_liblinear_file, stage=interfaces.stage_file),
    replace(FASTLIN, name="fastlin-dask", stage=interfaces.stage_cluster),
    Contestant("dask-ml-lbfgs", partial(interfaces.fit_dask_ml, solver="lbfgs"), linear("logistic"),
               1, 1e-2, stage=interfaces.stage_cluster, tol_per_row=True),
    # Its Newton solver drops the penalty: with many rows it comes close enough all the same, but
    # on the separable rows of the warm-up only a loose tolerance ever stops it.
    Contestant("dask-ml-newton", partial(interfaces.fit_dask_ml, solver="newton"),
               linear("logistic"), 10, 10, stage=interfaces.stage_cluster),
]
# fmt: on

CONTESTANTS = {each.name: each for each in [FASTLIN, FASTLIN_AVX2, *PEERS, *OTHER_INTERFACES]}
