"""The workloads of the race. To add one, add an entry."""

from dataclasses import dataclass

from .datasets import Data
from .problem import KernelDual, Linear, Objective


@dataclass(frozen=True)
class Workload:
    name: str
    data: Data
    objective: Objective
    optimum: float  # On the public data, as are the next three.
    peer: str  # The fastest that a race with every peer has found,
    peer_tol: float  # and its best tolerance.
    target: float  # The least ratio that fastlin should reach.
    peer_arrives: bool = True  # False where no peer is known to reach the accuracy at all.


def squared_hinge(C: float) -> Linear:
    return Linear("squared_hinge", C, intercept=False)  # Linear SVM peers can only penalise one.


def hinge(C: float) -> Linear:
    return Linear("hinge", C, intercept=False)


def lasso(C: float) -> Linear:
    return Linear("logistic", C, l1_ratio=1, intercept=False)


IJCNN1 = Data("ijcnn1")
FASHION = Data("fashion_mnist", 60_000, "unit")
SHIRTS = Data("fashion_mnist", 60_000, "unit", positive=6)
IMDB = Data("imdb", preparation="tfidf")
FLIGHTS = Data("flights", preparation="standard")
LETTER = Data("letter", preparation="standard")
COVTYPE = Data("covtype100k", preparation="standard")
LODGEPOLE = Data("covtype100k", preparation="standard", positive=2)
NEWS20 = Data("news20", 11_314, "tfidf")

# fmt: off
# The headline is the geometric mean of the ratios on these.
HEADLINE = [
    Workload("logistic-ijcnn1", IJCNN1, Linear(), 27752.4693, "intelex-lbfgs", 4.53, 12),
    Workload("logistic-flights-raw", Data("flights"), Linear(), 92917.0607,
             "sklearn-newton-cholesky", 0.1, 10),
    Workload("logistic-flights", FLIGHTS, Linear(), 92925.3790, "intelex-lbfgs", 105, 6),
    Workload("logistic-fashion", SHIRTS, Linear(), 10335.5792, "cyanure", 0.01, 10),
    Workload("logistic-a9a", Data("a9a"), Linear(), 15777.3545, "glum", 0.001, 5),
    Workload("logistic-imdb", IMDB, Linear(C=10), 39791.2155, "liblinear-dual", 10, 2.5),

    Workload("softmax-letter", LETTER, Linear(), 17066.2845, "cyanure", 0.032, 8),
    Workload("softmax-covtype", COVTYPE, Linear(), 62984.1381, "sklearn-newton-cg", 1e-4, 15),
    Workload("softmax-fashion", FASHION, Linear(), 20993.5684, "cyanure", 0.1, 18),
    Workload("softmax-news20", NEWS20, Linear(C=10), 44991.7452, "sklearn-newton-cg", 3e-5, 100),

    Workload("sqhinge-ijcnn1", IJCNN1, squared_hinge(1), 32847.0551, "liblinear-primal", 0.01, 20),
    Workload("sqhinge-fashion", SHIRTS, squared_hinge(1), 13270.5026,
             "liblinear-primal", 3.2e-4, 15),
    Workload("sqhinge-imdb", IMDB, squared_hinge(1), 3690.3627, "sklearn-dual", 0.32, 2.5),

    Workload("hinge-ijcnn1", IJCNN1, hinge(1), 24356.9901, "liblinear-dual", 3.2e-5, 6),
    Workload("hinge-covtype", LODGEPOLE, hinge(1), 58263.4171,
             "snapml", 1e-8, 50, peer_arrives=False),
    Workload("hinge-imdb", IMDB, hinge(1), 5034.2344, "sklearn-dual", 0.032, 3),

    Workload("rbf-svmguide1", Data("svmguide1", 3_089, "range"), KernelDual(C=2, gamma=2),
             595.5956, "libsvm", 1e-3, 6),
    Workload("rbf-ijcnn1", Data("ijcnn1", 49_990), KernelDual(C=32, gamma=2),
             33139.9361, "libsvm", 1e-3, 15),
    Workload("rbf-a9a", Data("a9a", 32_561), KernelDual(C=1, gamma=0.05),
             10725.8507, "intelex-float32", 1e-3, 4),
    Workload("rbf-letter", Data("letter", 16_000, "range"), KernelDual(C=16, gamma=2),
             19741.9896, "libsvm", 1e-3, 10),
    Workload("rbf-fashion", Data("fashion_mnist", 20_000, "unit"), KernelDual(C=10, gamma=0.01),
             40283.7995, "intelex-float32", 1e-3, 6),
]

L1_PENALTY = [
    Workload("l1-ijcnn1", IJCNN1, lasso(0.1), 2826.1404, "sklearn-newton-cd-gram", 3.2e-4, 12),
    Workload("l1-fashion", SHIRTS, lasso(0.1), 1161.7340, "cyanure", 0.032, 10),
    Workload("l1-imdb", IMDB, lasso(10), 41518.8728, "sklearn-primal", 3.2e-4, 3),
]

# Common jobs on which a lead is hard to keep.
HARD = [
    Workload("logistic-flights-wide", Data("flights_table", 260_000), Linear(), 116225.7372,
             "liblinear-primal", 0.0032, 3),
    Workload("logistic-imdb-C1000", IMDB, Linear(C=1000), 222197.0583, "liblinear-dual", 1, 3),
    Workload("hinge-fashion", Data("fashion_mnist", 30_000, "unit", positive=7), hinge(0.1),
             134.88175, "snapml", 1e-8, 4),
    Workload("rbf-fashion32", Data("fashion_mnist", 15_000, "dark", positive=(0, 2, 5)),
             KernelDual(C=10, gamma=0.03), 15769.249, "intelex-float32", 1e-3, 3),
    Workload("rbf-covtype", Data("covtype100k", 80_000, "range", positive=2),
             KernelDual(C=32, gamma=1), 653116.38, "intelex-float32", 1e-3, 12),
]
# fmt: on

WORKLOADS = {workload.name: workload for workload in HEADLINE + L1_PENALTY + HARD}
