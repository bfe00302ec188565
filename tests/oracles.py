"""Slow, plain float64 solvers and random problems that share nothing with fastlin."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special
from sklearn.metrics.pairwise import pairwise_kernels


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)


def base(rows=200, columns=4, classes=2, seed=0, noise=1.0):
    """Standard normal rows, labelled by a noisy linear score."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    scores = X @ rng.normal(size=(columns, classes)) + noise * rng.normal(size=(rows, classes))
    y = scores.argmax(axis=1)
    y[:classes] = np.arange(classes)
    return X, y


def scattered(rows, columns, density):
    rng = np.random.default_rng(0)
    places = np.divmod(
        rng.choice(rows * columns, int(rows * columns * density), replace=False), columns
    )
    return sparse.csr_array((rng.random(len(places[0])), places), (rows, columns))


def awkward(seed, most_rows=1500, most_columns=30):
    """A problem of random conditioning, sparsity, imbalance and weights: X, y, weights, C."""
    rng = np.random.default_rng(seed)
    m = int(np.exp(rng.uniform(np.log(15), np.log(most_rows))))
    n = int(np.exp(rng.uniform(0, np.log(most_columns))))
    k = rng.choice([2, 2, 3, 5])
    X = rng.standard_t(rng.choice([2, 30]), size=(m, n))
    X += rng.choice([0, 1, 30]) * rng.normal(size=(m, 1))
    X *= rng.random((m, n)) < rng.choice([1, 1, 0.5, 0.05])
    scores = X / (X.std(axis=0) + 1e-9) @ rng.normal(size=(n, k)) * rng.choice([0.3, 1, 10])
    y = (scores + rng.gumbel(size=(m, k)) + rng.choice([0, 2]) * np.arange(k)).argmax(axis=1)
    y[:k] = np.arange(k)
    if rng.random() < 0.2:
        X[:, -1] = X[:, 0]
    if rng.random() < 0.15:
        X[rng.integers(m), rng.integers(n)] = 10 ** rng.uniform(3, 7)
    if rng.random() < 0.2:
        X[:, rng.integers(n)] += 10 ** rng.uniform(0, 4)
    X *= 10 ** (rng.choice([0, 1, 3]) * rng.uniform(-0.7, 1.3, n))
    weights = rng.integers(0, 4, m) + (np.arange(m) < k) if rng.random() < 0.3 else None
    X = X.astype(rng.choice([np.float64, np.float64, np.float32]))
    X = [X, np.asfortranarray(X), sparse.csr_array(X)][rng.integers(3)]
    return X, y, weights, 10 ** rng.uniform(-4, 4)


@dataclass
class Linear:
    """penalty + C Σ weight × loss, for labels 0..k−1."""

    X: object
    y: np.ndarray
    loss: str  # logistic, softmax, squared_hinge or hinge
    C: float = 1.0
    weights: object = None
    intercept: bool = True
    l1_ratio: float = 0.0

    def __post_init__(self):
        X, k = dense(self.X), self.y.max() + 1
        self.softmax = self.loss == "softmax" or (self.loss == "logistic" and k > 2)
        self.Y = np.eye(k)[self.y][:, 0 if self.softmax or k > 2 else 1 :]
        self.costs = self.C * (np.ones(len(X)) if self.weights is None else self.weights)[:, None]
        self.centre = np.median(X, axis=0) * self.intercept
        self.A = np.column_stack([X - self.centre, np.full(len(X), float(self.intercept))])
        self.penalised = np.append(np.ones(X.shape[1]), 0)

    def variables(self, model):
        return np.column_stack([model.coef_, model.intercept_ + model.coef_ @ self.centre])

    def objective(self, model):
        return self.value(self.variables(model))

    def value(self, theta):
        return self.smooth(theta)[0] + self.l1_ratio * np.abs(theta[:, :-1]).sum()

    def smooth(self, theta):
        """Value, gradient, and the rows' probabilities or curvatures."""
        z, signs = self.A @ theta.T, 2 * self.Y - 1
        if self.softmax:
            log_p = special.log_softmax(z, axis=1)
            losses, slopes, local = -self.Y * log_p, np.exp(log_p) - self.Y, np.exp(log_p)
        elif self.loss == "logistic":
            losses, slopes = np.logaddexp(0, -signs * z), -signs * special.expit(-signs * z)
            local = special.expit(z) * special.expit(-z)
        else:
            short = np.maximum(1 - signs * z, 0)
            losses = short if self.loss == "hinge" else short**2
            slopes, local = -2 * signs * short, 2.0 * (short > 0)
        pull = (1 - self.l1_ratio) * self.penalised * theta
        value = (self.costs * losses).sum() + (pull * theta).sum() / 2
        return value, (self.costs * slopes).T @ self.A + pull, local

    def hessian(self, local):
        k, size = self.Y.shape[1], self.A.shape[1]
        H = np.zeros((k, size, k, size))
        for c in range(k):
            for d in range(k):
                h = local[:, c] * ((c == d) - self.softmax * local[:, d])
                H[c, :, d] = self.A.T @ (self.costs * h[:, None] * self.A)
        ridge = np.tile((1 - self.l1_ratio) * self.penalised, k)
        return H.reshape(k * size, -1) + np.diag(ridge)

    def optimum(self, start=None):
        """By Newton's method, or by L-BFGS-B over positive and negative parts under L1."""
        theta = np.zeros((self.Y.shape[1], self.A.shape[1])) if start is None else start
        return self._split_optimum(theta) if self.l1_ratio else self._newton_optimum(theta)

    def _newton_optimum(self, theta):
        for _ in range(300):
            value, gradient, local = self.smooth(theta)
            H = self.hessian(local)
            scale = 1 / np.sqrt(np.diag(H) + 1e-12)
            H = scale[:, None] * H * scale + 1e-14 * np.eye(len(H))
            step = (scale * np.linalg.solve(H, -scale * gradient.ravel())).reshape(theta.shape)
            better = (t for t in 0.5 ** np.arange(70) if self.value(theta + t * step) < value)
            if (length := next(better, None)) is None:
                break
            theta = theta + length * step
        return self.value(theta)

    def _split_optimum(self, theta):
        scale = 1 / np.sqrt(np.diag(self.hessian(self.smooth(theta)[2])) + 1e-6)
        l1 = self.l1_ratio * np.tile(self.penalised, len(theta)) * scale

        def join(parts):
            return (scale * np.subtract(*parts.reshape(2, -1))).reshape(theta.shape)

        def split_objective(parts):
            value, gradient, _ = self.smooth(join(parts))
            slope = scale * gradient.ravel()
            return value + (l1 * parts.reshape(2, -1)).sum(), np.append(l1 + slope, l1 - slope)

        start = np.maximum(np.append(theta.ravel() / scale, -theta.ravel() / scale), 0)
        found = optimize.minimize(
            split_objective, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(start),
            options={"ftol": 1e-15, "gtol": 1e-12, "maxiter": 2000},
        )  # fmt: skip
        return self.value(join(found.x))

    def error(self, model):
        """How far above the optimum the model is, as a fraction of it."""
        return self.objective(model) / self.optimum(self.variables(model)) - 1


def kernel_matrix(svc, A, B):
    kernel = svc.model_.kernel
    shift = dense(B).mean(axis=0) * (kernel.name == "rbf")
    return pairwise_kernels(
        dense(A) - shift, dense(B) - shift, kernel.name, filter_params=True, gamma=kernel.gamma,
        degree=kernel.degree, coef0=kernel.coef0,
    )  # fmt: skip


def dual_state(svc, K, y, costs):
    """D(α) and the violation of optimality for a two-class SVC, which must be feasible."""
    beta, signs = np.zeros(len(y)), np.where(y == svc.classes_[1], 1.0, -1.0)
    beta[svc.support_] = svc.dual_coef_[0]
    alpha, gradient = beta * signs, signs - K @ beta
    assert alpha.min() >= 0
    assert (alpha <= costs).all()
    assert abs(beta.sum()) <= 1e-9 * alpha.sum()
    can_rise = np.where(signs > 0, alpha < costs, alpha > 0)
    can_fall = np.where(signs > 0, alpha > 0, alpha < costs)
    return beta @ (signs + gradient) / 2, gradient[can_rise].max() - gradient[can_fall].min()
