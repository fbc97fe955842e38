"""The low-rank short cuts against full sums, recomputed here from scratch."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from massnb import OneClassSVM, load, save
from massnb.svm import probe, solver
from massnb.svm.kernels import Kernel
from massnb.svm.low_rank import factorise, project, projected_scores, row_leftovers

SHAPES = {
    "gaussian": lambda rng, n: rng.normal(size=(n, 2)),
    "heavy tails": lambda rng, n: rng.standard_t(2.5, size=(n, 2)),
    "line": lambda rng, n: rng.exponential(size=(n, 1)),
    "plane in many columns": lambda rng, n: rng.normal(size=(n, 2)) @ rng.normal(size=(2, 12)),
    "timestamps": lambda rng, n: rng.random((n, 2)) + 1.7e9,
    "clumps": lambda rng, n: rng.normal(size=(n, 3)) * 1e-3 + rng.integers(3, size=(n, 3)),
    "repeats": lambda rng, n: rng.normal(size=(n, 2)) * (rng.random((n, 1)) < 0.9),
    "sorted, with strays": lambda rng, n: np.sort(
        rng.normal(size=(n, 2)) * rng.choice([1, 30], (n, 1), p=[0.999, 0.001]), axis=0
    ),
}


def full_sums(X, Y, weights, gamma):
    pieces = np.array_split(X, len(X) * len(Y) // 2**18 + 1)
    return np.concatenate([np.exp(-gamma * cdist(x, Y, "sqeuclidean")) @ weights for x in pieces])


@pytest.fixture
def ranks(monkeypatch):
    """The rank of each factor that a fit takes up. Trials start on smaller problems than usual."""
    found = []

    def with_low_rank(*arguments):
        gram = probe.with_low_rank(*arguments)
        found.extend([len(gram.factor.pivots)] if isinstance(gram, probe.LowRankGram) else [])
        return gram

    monkeypatch.setattr(solver, "with_low_rank", with_low_rank)
    monkeypatch.setattr(probe, "_TRIAL_SHARE", 2.0)
    monkeypatch.setattr(probe, "_WORTH_IT", 0.99)
    return found


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(4))
def test_the_doubt_bounds_the_error(shape, seed):
    rng = np.random.default_rng(seed)
    X = SHAPES[shape](rng, 1500)
    X[-50:] += (
        rng.normal(size=(50, X.shape[1])) * X.std(axis=0) * np.geomspace(0.1, 50, 50)[:, None]
    )
    gamma = 10 ** rng.uniform(-2, 1) / X.var(axis=0).sum()
    factor = factorise(Kernel("rbf", gamma), X[:600], most=[5, 40, 150, 600][seed])
    weights = rng.random(1200) - seed % 2 / 2  # changes of weight have both signs
    projection = project(factor, X[300:], weights, group=rng.choice([1, 100, 2000]))
    errors = abs(projected_scores(factor, projection, X) - full_sums(X, X[300:], weights, gamma))
    assert (errors <= row_leftovers(factor, X) * projection.leftover).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("nu", "tol", "n"), [(0.5, 1e-3, 7000), (0.1, 1e-6, 20_000)])
def test_the_gap_is_under_tol_on_all_rows(shape, nu, tol, n, ranks):
    rng = np.random.default_rng(0)
    X, caps = SHAPES[shape](rng, n), rng.choice([1.0, 1.0, 1.0, 3.0], n) if tol < 1e-3 else None
    gamma = 0.25 / np.median(abs(X - np.median(X, axis=0)).sum(axis=1)) ** 2
    model = OneClassSVM(nu=nu, gamma=gamma, tol=tol)
    labels, caps = model.fit_predict(X, sample_weight=caps), np.ones(n) if caps is None else caps
    assert ranks
    a = np.zeros(n)
    a[model.support_] = model.dual_coef_[0]
    G = full_sums(X, X[a > 0], a[a > 0], gamma)
    assert ((a >= 0) & (a <= caps)).all() and a.sum() == pytest.approx(nu * caps.sum())
    assert G[a > 0].max() - G[a < caps].min() < tol + 1e-9
    assert abs(model.score_samples(X) - G).max() <= tol / 100 + 1e-9
    assert np.array_equal(labels, model.predict(X))


def test_many_dimensions_take_no_factor(ranks):
    OneClassSVM().fit(np.random.default_rng(0).normal(size=(7000, 12)))
    assert not ranks


@pytest.fixture(scope="module")
def large():
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    return OneClassSVM().fit(X), X


def test_a_default_fit_is_exact_on_any_number_of_threads(large):
    model, X = large
    alone = OneClassSVM(n_jobs=1).fit(X)
    assert np.array_equal(alone.support_, model.support_)
    assert np.array_equal(alone.dual_coef_, model.dual_coef_)
    a = np.zeros(len(X))
    a[model.support_] = model.dual_coef_[0]
    G = full_sums(X, X[a > 0], a[a > 0], 1 / (2 * X.var()))
    assert G[a > 0].max() - G[a < 1].min() < model.tol


def test_a_quick_score_depends_on_its_row_alone(large, tmp_path):
    model, X = large
    X = np.r_[X[:500], 8 * X[:20]]
    scores = model.score_samples(X)
    exact = full_sums(X, model.support_vectors_, model.dual_coef_[0], 1 / (2 * large[1].var()))
    assert 1e-9 < abs(scores - exact).max() <= model.tol / 100  # so the short cut was taken
    np.testing.assert_allclose(scores, exact, rtol=1e-7)  # far rows keep their digits
    assert [model.score_samples(row[None])[0] for row in X[::13]] == scores[::13].tolist()
    save(model, tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").score_samples(X), scores)


def test_rows_beside_the_frontier_get_the_label_of_the_full_sum(large):
    model, _ = large
    inner, outer = np.zeros((20, 2)), 4 * np.c_[np.cos(np.arange(20)), np.sin(np.arange(20))]
    for _ in range(36):
        middle = (inner + outer) / 2
        is_inside = model._expansion.scores(middle, None, 1)[:, None] >= model.offset_
        inner, outer = np.where(is_inside, middle, inner), np.where(is_inside, outer, middle)
    assert (model.predict(inner) == 1).all() and (model.predict(outer) == -1).all()


def test_memory_grows_in_proportion_to_the_rows(large):
    def peak(n):
        X = np.random.default_rng(0).normal(size=(n, 2))
        tracemalloc.start()
        OneClassSVM().fit(X)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(300_000) < min(10 * peak(30_000), 400 * 300_000)
