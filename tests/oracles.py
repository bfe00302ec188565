"""Slow, plain float64 solvers and random problems that share nothing with fastlin."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import splu
from sklearn.metrics.pairwise import pairwise_kernels
from threadpoolctl import threadpool_limits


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


def barrier_abs(x, mu):
    """|x| smoothed by a log barrier of weight mu, with its two derivatives."""
    root = np.hypot(mu, x)
    return root - mu * np.log1p(root / mu), x / (mu + root), mu / (root * (mu + root))


@dataclass
class Linear:
    """penalty + C Σ weight × loss, for labels 0..k−1.

    `optimum` starts from zero and takes Newton steps with the exact Hessian. Kinks are smoothed by
    a barrier that shrinks to nothing, as in an interior point method.
    """

    X: object
    y: np.ndarray
    loss: str  # logistic, softmax, squared_hinge or hinge
    C: float = 1.0
    weights: object = None
    intercept: bool = True
    l1_ratio: float = 0.0
    offsets: object = 0.0  # rows × outputs
    strengths: object = 1.0  # of each feature's penalty
    bounds: object = None  # 2 × variables, with room between them

    def __post_init__(self):
        (m, n), k = self.X.shape, self.y.max() + 1
        self.softmax = self.loss == "softmax" or (self.loss == "logistic" and k > 2)
        self.Y = np.eye(k)[self.y][:, 0 if self.softmax or k > 2 else 1 :]
        self.unit = self.C if self.C < np.inf else 1.0
        self.costs = self.unit * (np.ones(m) if self.weights is None else self.weights)[:, None]
        X = sparse.csc_array(self.X, dtype=float)
        full = np.flatnonzero(np.diff(X.indptr) > m / 2)
        self.centre = np.zeros(n)
        self.centre[full] = np.median(X[:, full].toarray(), axis=0) * self.intercept
        ones = sparse.csc_array(np.ones((m, 1)))
        self.A = sparse.hstack(
            [X - ones @ sparse.csc_array(self.centre[None]), ones * self.intercept], "csr"
        )
        if self.A.nnz > m * n / 10:
            self.A = self.A.toarray()
        self.used = np.flatnonzero(abs(self.A).sum(axis=0))
        self.used_columns = self.A[:, self.used]
        strengths = np.append(np.ones(n) * self.strengths * (self.C < np.inf), 0)
        self.l1, self.l2 = self.l1_ratio * strengths, (1 - self.l1_ratio) * strengths

    def variables(self, model):
        return np.column_stack([model.coef_, model.intercept_ + model.coef_ @ self.centre])

    def null_variables(self):
        """No weights, and the intercepts that suit the classes' shares."""
        theta = np.zeros((self.Y.shape[1], self.A.shape[1]))
        shares = (self.costs * self.Y).sum(axis=0) / self.costs.sum()
        theta[:, -1] = {
            "hinge": np.sign(2 * shares - 1),
            "squared_hinge": 2 * shares - 1,
        }.get(self.loss, np.log(shares) if self.softmax else special.logit(shares))
        return theta

    def objective(self, model):
        return self.value(self.variables(model))

    def value(self, theta):
        return self.smooth(theta)[0] + (self.l1 * np.abs(theta)).sum()

    def error(self, model):
        """How far above the optimum the model is, as a fraction of its own objective."""
        return 1 - self.optimum / self.objective(model)

    def smooth(self, theta, mu=0.0):
        """Value and gradient, the rows' probabilities or curvatures, and the penalty's curvature.

        The L1 term counts only with a barrier.
        """
        z, signs = self.A @ theta.T + self.offsets, 2 * self.Y - 1
        if self.softmax:
            log_p = special.log_softmax(z, axis=1)
            local = np.exp(log_p)
            others = (local * (1 - self.Y)).sum(axis=1, keepdims=True)
            losses = np.where(others < 0.5, -np.log1p(-np.minimum(others, 0.5)), -log_p) * self.Y
            slopes = np.where(self.Y, -others, local)
        elif self.loss == "logistic":
            losses, slopes = np.logaddexp(0, -signs * z), -signs * special.expit(-signs * z)
            local = special.expit(z) * special.expit(-z)
        elif self.loss == "squared_hinge" or not mu:
            short = np.maximum(1 - signs * z, 0)
            losses = short if self.loss == "hinge" else short**2
            slopes, local = -2 * signs * short, 2.0 * (short > 0)
        else:  # max(0, t) = (t + |t|) / 2
            short = 1 - signs * z
            size, slope, bend = barrier_abs(
                short, 2 * mu / np.maximum(self.costs, 1e-3 * self.unit)
            )
            losses, slopes, local = (short + size) / 2, -signs * (1 + slope) / 2, bend / 2
        value = (self.costs * losses).sum() + (self.l2 * theta**2).sum() / 2
        gradient = (self.A.T @ (self.costs * slopes)).T + self.l2 * theta
        diagonal = self.l2 + 0 * theta
        if mu and self.l1_ratio:
            size, slope, bend = barrier_abs(self.l1 * theta, mu)
            value, gradient = value + size.sum(), gradient + self.l1 * slope
            diagonal = diagonal + self.l1**2 * bend
        for side, bound in (
            zip((1, -1), self.bounds, strict=True) if mu and self.bounds is not None else ()
        ):
            walls = np.intersect1d(np.flatnonzero(np.isfinite(bound)), self.used)
            room = side * (theta[:, walls] - bound[walls])
            if room.min(initial=1) <= 0:
                return np.inf, gradient, local, diagonal
            value += mu * np.log1p(1 / room).sum()  # which, unlike −log, fades far from the wall
            gradient[:, walls] -= side * mu / (room * (1 + room))
            diagonal[:, walls] += mu * (1 + 2 * room) / (room * (1 + room)) ** 2
        return value, gradient, local, diagonal

    @cached_property
    def optimum(self):
        return self.value(self.solution)

    @cached_property
    @threadpool_limits.wrap(1, "blas")  # whose barriers crawl on a busy machine
    def solution(self):
        theta = np.zeros((self.Y.shape[1], self.A.shape[1]))
        kinks = self.Y.size * (self.loss == "hinge") + theta.size * (self.l1_ratio > 0)
        if self.bounds is not None:
            kinks, inset = kinks + theta.size, np.zeros(theta.shape[1])
            inset[self.used] = np.minimum(np.diff(self.bounds, axis=0)[0] / 2, 1e-4)[self.used]
            theta = np.clip(theta, self.bounds[0] + inset, self.bounds[1] - inset)
        if not kinks:
            return self._minimise(theta, 0.0)
        mu = self.value(theta) / kinks
        while mu * kinks > 1e-9 * self.value(theta):
            mu /= 20
            theta = self._minimise(theta, mu)
        return theta

    def _minimise(self, theta, mu):
        for _ in range(400):
            value, gradient, local, diagonal = self.smooth(theta, mu)
            step = self._newton_step(gradient, local, diagonal)
            # An outlier's curvature can hide a gain, so the last decrement must be tiny.
            if -np.vdot(step, gradient) < (1e-3 * mu if mu else 1e-26 * value):
                break
            lengths = (
                t for t in 0.5 ** np.arange(40) if self.smooth(theta + t * step, mu)[0] < value
            )
            if (length := next(lengths, None)) is None or length < 1e-9:
                break
            while (
                not mu
                and length >= 1
                and (
                    self.smooth(theta + 2 * length * step, mu)[0]
                    < self.smooth(theta + length * step, mu)[0] - 1e-15 * abs(value)
                )
            ):
                length *= 2
            theta = theta + length * step
        return theta

    def _newton_step(self, gradient, local, diagonal):
        """Columns of zeros are left out: they stay at zero."""
        A, k, is_dense = self.used_columns, len(gradient), isinstance(self.A, np.ndarray)

        @cache
        def block(c, d):
            if c > d:
                return block(d, c)
            if c != d and not self.softmax:
                return 0 * block(c, c)
            h = local[:, c]
            if self.softmax:
                rest = np.delete(local, c, axis=1).sum(axis=1)
                h = local[:, c] * (rest if c == d else -local[:, d])
            h = self.costs * h[:, None]
            return A.T @ (h * A if is_dense else A.multiply(h))

        blocks = [[block(c, d) for d in range(k)] for c in range(k)]
        H = np.block(blocks) if is_dense else sparse.block_array(blocks, format="csr")
        right, diagonal = -gradient[:, self.used].ravel(), diagonal[:, self.used].ravel()
        diagonal = diagonal + 1e-14 * H.diagonal() + 1e-30
        scale = 1 / np.sqrt(H.diagonal() + diagonal)
        if is_dense or len(right) < 300 or H.nnz > len(right) ** 2 / 10:
            H = scale[:, None] * (dense(H) + np.diag(diagonal)) * scale
            solved = np.linalg.solve(H, scale * right)
        else:  # rare levels first, which keeps the factors sparse
            H = (H + sparse.diags_array(diagonal)).multiply(scale).multiply(scale[:, None]).tocsr()
            order = np.argsort(np.diff(H.indptr), kind="stable")
            factors = splu(H[order][:, order].tocsc(), "NATURAL", diag_pivot_thresh=0.0)
            solved = factors.solve((scale * right)[order])[np.argsort(order)]
        step = np.zeros(gradient.shape)
        step[:, self.used] = (scale * solved).reshape(k, -1)
        return step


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
