"""The cases of the sweep: inputs that nothing was tuned to. To add one, add an entry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from . import calls, variants
from .calls import Call
from .datasets import Data, Source
from .generated import Table, Text
from .problem import KernelDual, Linear, Objective
from .workloads import hinge, lasso, squared_hinge

SEED = 7  # Not that of the race's generated sets.


@dataclass(frozen=True)
class Fit:
    """A fit, raced to the same accuracy as in the race."""

    name: str
    data: Data
    objective: Objective
    peers: tuple[str, ...]  # The likeliest to win goes first, since its time caps the others'.
    variant: variants.Variant = lambda problem: problem
    contestant: str = "fastlin"
    threads: int | None = None
    patience: float = 1.0  # A multiple of the usual time cap.


def table(rows: int, features: int, classes: int = 2, **traits: float) -> Data:
    return Data(Table(rows, features, classes, seed=SEED, **traits))


def text(rows: int, features: int, classes: int = 2) -> Data:
    return Data(Text(rows, features, classes, seed=SEED), preparation="tfidf")


PLAIN = table(50_000, 40)
FIVE_CLASSES = table(10_000, 40, 5)
SMALL = table(4_000, 20)
WORDS = text(10_000, 50_000)
ADULT = Data("adult_raw")
PENDIGITS = Data("pendigits", preparation="standard")
EMBEDDINGS = table(50_000, 2_048, 100, imbalance=1, scale=0.025, separation=5, dtype=np.float32)
RBF = KernelDual(gamma=0.05)

DENSE = ("intelex-lbfgs", "sklearn-newton-cholesky", "sklearn-lbfgs")
UNSCALED = ("sklearn-newton-cholesky", "glum")
SOFTMAX = ("intelex-lbfgs", "cyanure", "sklearn-newton-cg")
SPARSE = ("liblinear-dual", "liblinear-primal", "sklearn-newton-cg")
SQUARED_HINGE = ("liblinear-primal", "sklearn-primal")
HINGE = ("liblinear-dual", "sklearn-dual")
L1 = ("liblinear-primal", "sklearn-primal", "skglm")
INTEL = ("intelex-float32",)
KERNEL = ("intelex-float32", "libsvm")
SKLEARN = ("sklearn",)

# fmt: off
FITS = [
    # Sizes
    Fit("logistic-100-rows", table(100, 5), Linear(), ("liblinear-primal", *DENSE)),
    Fit("logistic-10m-rows", table(10_000_000, 2), Linear(), DENSE[:1]),
    Fit("logistic-wide", table(500, 5_000, scale=0.05), Linear(), (DENSE[0], *SPARSE)),
    Fit("logistic-1m-features", text(10_000, 1_000_000), Linear(C=10), SPARSE[:2]),
    Fit("logistic-adult-raw", ADULT, Linear(), UNSCALED),
    Fit("softmax-pendigits", PENDIGITS, Linear(), SOFTMAX),
    Fit("softmax-pendigits-raw", Data("pendigits"), Linear(), UNSCALED[:1]),
    Fit("softmax-1000-classes", table(5_000, 20, 1_000, scale=0.3), Linear(), SOFTMAX[:2]),
    Fit("softmax-text", text(5_000, 20_000, 8), Linear(C=10), ("sklearn-newton-cg", "cyanure")),
    Fit("softmax-embeddings", EMBEDDINGS, Linear(), SOFTMAX[:1], patience=4),

    # Forms of input, settings and machines
    Fit("logistic-plain", PLAIN, Linear(), DENSE),
    Fit("logistic-float32", PLAIN, Linear(), DENSE, variants.float32),
    Fit("logistic-fortran", PLAIN, Linear(), DENSE, variants.fortran),
    Fit("logistic-data-frame", PLAIN, Linear(), DENSE, variants.data_frame),
    Fit("logistic-integers", PLAIN, Linear(), DENSE, variants.integers),
    Fit("logistic-string-labels", PLAIN, Linear(), DENSE, variants.string_labels),
    Fit("logistic-weights", PLAIN, Linear(), DENSE[1:], variants.weighted),
    Fit("logistic-tiny-c", PLAIN, Linear(C=1e-5), DENSE),
    Fit("logistic-huge-c", PLAIN, Linear(C=1e6), DENSE),
    Fit("logistic-no-penalty", PLAIN, Linear(C=inf), DENSE[1:]),
    Fit("logistic-one-thread", PLAIN, Linear(), DENSE[::2], threads=1),
    Fit("logistic-avx2", PLAIN, Linear(), DENSE, contestant="fastlin-avx2"),
    Fit("logistic-csc", WORDS, Linear(C=10), SPARSE[:2], variants.csc),
    Fit("logistic-text-huge-c", WORDS, Linear(C=1e4), SPARSE),
    Fit("softmax-float32", FIVE_CLASSES, Linear(), SOFTMAX, variants.float32),
    Fit("softmax-fortran", FIVE_CLASSES, Linear(), SOFTMAX, variants.fortran),
    Fit("softmax-weights", FIVE_CLASSES, Linear(), ("sklearn-lbfgs", SOFTMAX[2]),
        variants.weighted),

    # Penalties
    Fit("l1-dense", table(10_000, 100), lasso(0.05), L1),
    Fit("l1-text", WORDS, lasso(10), L1),
    Fit("l1-multiclass", table(3_000, 40, 5), Linear(C=0.05, l1_ratio=1), ("sklearn-saga",)),
    Fit("elastic-net", table(10_000, 100), Linear(C=0.05, l1_ratio=0.5), ("glum", "skglm")),
    Fit("l1-sqhinge", WORDS, Linear("squared_hinge", l1_ratio=1, intercept=False), SQUARED_HINGE),

    # Linear SVMs
    Fit("sqhinge-intercept", PLAIN, Linear("squared_hinge"), SQUARED_HINGE),
    Fit("sqhinge-adult-raw", ADULT, squared_hinge(1), SQUARED_HINGE),
    Fit("sqhinge-pendigits", PENDIGITS, squared_hinge(1), SQUARED_HINGE),
    Fit("sqhinge-text", WORDS, squared_hinge(1), HINGE),
    Fit("hinge-dense", table(10_000, 40), hinge(0.1), (HINGE[0], "rehline")),
    Fit("hinge-huge-c", table(1_000, 10), hinge(100), ("rehline", *HINGE)),
    Fit("hinge-text-multiclass", text(5_000, 20_000, 8), hinge(1), HINGE),

    # Kernels
    Fit("rbf-100-rows", table(100, 5), RBF, ("libsvm", "sklearn-svc")),
    Fit("rbf-adult", Data("adult_raw", 10_000, "standard"), RBF, KERNEL),
    Fit("rbf-pendigits", PENDIGITS, KernelDual(C=10, gamma=0.05), KERNEL),
    Fit("rbf-100-classes", table(3_000, 20, 100, separation=5), RBF, ("libsvm", "sklearn-svc")),
    Fit("rbf-float32-300", table(10_000, 300), KernelDual(10, 1 / 300), INTEL, variants.float32),
    Fit("rbf-float32-800", table(8_000, 800), KernelDual(1, 1 / 800), INTEL, variants.float32),
    Fit("rbf-text", text(2_000, 50_000), KernelDual(C=10), ("intelex-svc",)),
    Fit("rbf-tiny-c", SMALL, KernelDual(C=1e-3, gamma=0.05), KERNEL),
    Fit("rbf-huge-c", SMALL, KernelDual(C=1e4, gamma=0.05), KERNEL),
    Fit("rbf-weights", SMALL, RBF, (INTEL[0], "sklearn-svc"), variants.weighted),
    Fit("rbf-one-thread", SMALL, RBF, KERNEL, threads=1),
    Fit("rbf-avx2", SMALL, RBF, KERNEL, contestant="fastlin-avx2"),
    Fit("kernel-linear", SMALL, KernelDual(kernel="linear"), KERNEL),
    Fit("kernel-poly", SMALL, KernelDual(gamma=0.05, kernel="poly", coef0=1), KERNEL),
    Fit("kernel-sigmoid", SMALL, KernelDual(gamma=0.002, kernel="sigmoid"), KERNEL),
    Fit("kernel-precomputed", SMALL, KernelDual(kernel="precomputed"), ("sklearn-svc",),
        variants.gram),
    Fit("kernel-callable", SMALL, KernelDual(kernel=variants.quadratic_kernel), ("sklearn-svc",)),

    # Interfaces
    Fit("function-svm-smo", SMALL, RBF, KERNEL, contestant="fastlin-function"),
    Fit("command-dense", PLAIN, Linear(), ("liblinear-train-primal",),
        contestant="fastlin-command"),
    Fit("command-text", text(30_000, 5_000), Linear(),
        ("liblinear-train-dual", "liblinear-train-primal"), contestant="fastlin-command"),
    Fit("dask-logistic", table(400_000, 30), Linear(intercept=False),
        ("dask-ml-newton", "dask-ml-lbfgs"), contestant="fastlin-dask", patience=2),
]


def call_cases(source: Source) -> list[Call]:
    def activation(name: str, shape: tuple[int, ...], dtype: type = np.float64) -> Call:
        build = partial(calls.activation, name=name, shape=shape, dtype=dtype)
        return Call(f"function-{name}-{'x'.join(map(str, shape))}", build, ("scipy", "torch"))

    def on(data: Data, builder: Callable[..., calls.Timed], **arguments: object) -> partial:
        return partial(builder, data=data, source=source, **arguments)

    logistic = {"name": "LogisticRegression", "method": "predict_proba", "tol": 1e-8}
    svc = {"name": "SVC", "method": "decision_function"}
    return [
        activation("sigmoid", (1_000_000,)),
        activation("softmax", (4, 3)),
        activation("softmax", (500_000, 3), np.float32),
        activation("log_softmax", (64, 50_000), np.float32),
        activation("logsumexp", (20_000, 100)),
        Call("function-logistic-grad", on(PLAIN, calls.loss_grad, model="logistic"),
             ("reference", "torch")),
        Call("function-softmax-grad", on(FIVE_CLASSES, calls.loss_grad, model="softmax"),
             ("reference", "torch")),
        Call("function-logistic-gd-text", on(WORDS, calls.descent, model="logistic"),
             ("reference",)),
        Call("function-softmax-gd", on(PENDIGITS, calls.descent, model="softmax"), ("reference",)),
        Call("function-svm-dual", on(SMALL, calls.svm_objective, name="svm_dual"), ("reference",)),
        Call("function-read-svmlight", on(WORDS, calls.reading), SKLEARN),

        Call("cross-validation", on(SMALL, calls.cross_validated_fit), SKLEARN, 0.02),
        # The libraries calibrate on different folds, so they agree only roughly.
        Call("svc-probability", on(SMALL, calls.fit, name="SVC", method="predict_proba",
                                   probability=True), SKLEARN, 0.1),
        Call("predict-batch", on(FIVE_CLASSES, calls.prediction, rows=200_000, **logistic),
             ("sklearn", "sklearnex"), 0.01),
        Call("loaded-one-row", on(FIVE_CLASSES, calls.prediction, rows=1, loaded=True, **logistic),
             SKLEARN, 0.01),
        Call("loaded-text-batch", on(WORDS, calls.prediction, rows=10_000, loaded=True, **logistic),
             SKLEARN, 0.01),
        Call("loaded-svc-one-row", on(SMALL, calls.prediction, rows=1, loaded=True, **svc),
             SKLEARN, 0.01),
        Call("loaded-svc-batch", on(SMALL, calls.prediction, rows=10_000, loaded=True, **svc),
             ("sklearnex",), 0.01),
    ]
# fmt: on
