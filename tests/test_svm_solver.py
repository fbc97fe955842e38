"""The solver's answers against the optimality conditions, recomputed here from scratch."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from massnb import OneClassSVM
from massnb.svm.gram import DenseGram
from massnb.svm.kernels import KERNELS, Kernel
from massnb.svm.linear import Features, LinearGram
from massnb.svm.solver import Options, solve


def kernel_matrix(kernel, X, Y):
    name, gamma, degree, coef0 = kernel
    if name in ("rbf", "laplacian"):
        return np.exp(-gamma * cdist(X, Y, "sqeuclidean" if name == "rbf" else "cityblock"))
    inner = gamma * X @ Y.T + coef0
    return {"linear": X @ Y.T, "poly": inner**degree, "sigmoid": np.tanh(inner)}[name]


def gap(a, caps, G):
    return G[a > 0].max() - G[a < caps].min(initial=np.inf)


def all_weights(model, n_rows):
    a = np.zeros(n_rows)
    a[model.support_] = sparse.csr_array(model.dual_coef_).toarray()[0]
    return a


@pytest.mark.parametrize("seed", range(100))
def test_random_problems_meet_the_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    n, d = int(rng.choice([2, 7, 60, 300, 1100])), int(rng.choice([1, 2, 5, 40]))
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.7) + rng.choice([0, 1]) * (seed % 3)
    if rng.random() < 0.4:
        X = X[rng.integers(n // 2 + 1, size=n)]
    weights = np.ones(n)
    if rng.random() < 0.5:
        weights = rng.choice([0, 0.3, 1, 4], size=n) * rng.choice([1e-3, 1, 10])
        weights[0] = weights.max() or 1
    gamma = 10 ** rng.uniform(-1, 0 if KERNELS[seed % 5] == "poly" else 1) / d
    kernel = Kernel(KERNELS[seed % 5], gamma, int(rng.integers(1, 4)), rng.choice([0.0, 1.0]))
    nu, tol = rng.choice([1e-4, 0.02, 0.2, 0.5, 0.95, 1]), rng.choice([1e-3, 1e-5])
    model = OneClassSVM(
        kernel=kernel.name,
        gamma=gamma,
        degree=kernel.degree,
        coef0=kernel.coef0,
        nu=nu,
        tol=tol,
        shrinking=rng.random() < 0.7,
        cache_size=rng.choice([0.05, 200]),
    )
    rows = sparse.csr_array(X) if rng.random() < 0.3 else X
    labels = model.fit_predict(rows, sample_weight=weights)

    a = all_weights(model, n)
    G = kernel_matrix(kernel, X, X) @ a
    assert ((a >= 0) & (a <= weights)).all()
    assert a.sum() == pytest.approx(nu * weights.sum(), rel=1e-9)
    assert gap(a, weights, G) <= tol + 1e-9
    np.testing.assert_allclose(model.score_samples(rows), G, rtol=1e-10, atol=1e-9)
    np.testing.assert_array_equal(labels, model.predict(rows))
    assert weights[labels == -1].sum() <= nu * weights.sum() * (1 + 1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("nu", [0.05, 0.5])
def test_float32_leaves_no_trace_at_a_tight_tolerance(kernel, nu):
    X = np.random.default_rng(0).standard_t(3, size=(4000, 6))
    X[:1500] += 3e5  # float32 cannot resolve both clusters
    model = OneClassSVM(kernel=kernel, nu=nu, gamma=0.2, tol=1e-8).fit(X)
    G = kernel_matrix(Kernel(kernel, 0.2), X, model.support_vectors_) @ model.dual_coef_[0]
    assert gap(all_weights(model, len(X)), 1, G) <= 1.1e-8


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("width", [1, 12, 300])
@pytest.mark.parametrize("spread", [0.1, 1, 1e4, 1e25, 1e200])
def test_rough_sums_stay_within_their_bound(kernel, width, spread):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(600, width)) + spread * rng.integers(3, size=(600, 1))
    gram, rows, weights = DenseGram(Kernel(kernel, 1 / width), X), np.arange(600), rng.random(600)
    rough, doubt = gram.rough_sums(rows, rows, weights)
    assert (abs(rough - gram.sums(rows, rows, weights)) <= doubt).all()


@pytest.mark.parametrize("shift", [0, 2])
def test_linear_kernel_on_many_rows(shift):
    X = np.random.default_rng(0).normal(size=(60_000, 8)) + shift
    model = OneClassSVM(kernel="linear", nu=0.3).fit(X)
    a = all_weights(model, len(X))
    assert gap(a, 1, X @ (a @ X)) <= 1.001e-3


def test_rows_given_as_lists_of_indicators():
    rng = np.random.default_rng(0)
    ids = (rng.geometric(0.2, size=(5000, 20)) % 30 + 30 * np.arange(20)).astype(np.int32)
    gram, caps = LinearGram(Features.of_indicators(ids, 600)), np.ones(5000)
    a = solve(gram, np.arange(5000), caps, 1500.0, Options()).a
    X = np.zeros((5000, 600))
    np.put_along_axis(X, ids, 1, axis=1)
    assert a.sum() == pytest.approx(1500)
    assert gap(a, caps, X @ (a @ X)) <= 1.001e-3
