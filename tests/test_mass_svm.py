"""MassSVM and its features, against counts of rows in boxes and SVMs on the whole matrix."""

import numpy as np
import pandas as pd
import pytest
from families import HEALTHY, healthy
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

from massnb import MassFeatures, MassForest, MassSVM, OneClassSVM
from massnb.mass.trees import tree_cells
from massnb.plots import plot_frontier

rng = np.random.default_rng(0)
G, FRESH = rng.normal(size=(500, 3)), 1.5 * rng.normal(size=(200, 3))
TABLES = {
    "normal": G,
    "heavy tails": rng.standard_cauchy(size=(500, 3)),
    "repeats": G.round(),
}
tables = pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)


def kernel(features, rows, others):
    return (features.transform(rows) @ features.transform(others).T).toarray()


def test_nu_1_is_the_published_mass():
    """Halve each work space by hand, to a fixed depth, and count all rows: no leaves, no paths."""
    X, new = np.random.default_rng(1).random((2, 400, 2))
    model = MassSVM(20, nu=1, max_samples=400, max_depth=6, random_state=0).fit(X)
    forest, least, most = model.features_.forest_, 0, 0
    fences, trees = forest._forest.fences, forest._forest.trees
    for tree, columns in enumerate(trees.cuts.column):
        boxes = tree_cells(trees, tree)  # uniform values lie within the knee, unwarped
        lower, upper = fences.centre + fences.spread * [boxes.lower.min(0), boxes.upper.max(0)]
        width = (upper - lower) / 2.0 ** np.bincount(columns, minlength=2)
        own = (new - lower)[:, None] // width
        # A work space puts a cut exactly on a column's extreme row, which may fall either way.
        left, right = (own == (X + nudge - lower) // width for nudge in (-1e-6, 1e-6))
        least += (left & right).all(axis=2).sum(axis=1)
        most += (left | right).all(axis=2).sum(axis=1)
    counted = (20 * model.score_samples(new)).round(6)
    at_full_depth = (forest.mass_and_depth(new)[0] != 1).all(axis=1)  # a lone row stops a branch
    assert at_full_depth.mean() > 0.8 and (most - least).sum() < 0.01 * least.sum()
    assert ((least <= counted) & (counted <= most))[at_full_depth].all()
    assert (model.dual_coef_ == 1).all() and len(model.support_) == 400


@pytest.mark.parametrize("leaf_size", [1, 10])
def test_nu_1_is_the_mass_of_a_forest_with_the_same_parameters(leaf_size):
    trees = {"max_samples": 500, "max_depth": 9, "leaf_size": leaf_size, "random_state": 3}
    X, new = G.clip(-3, 3), FRESH.clip(-3, 3)  # the forest leaves far rows out of its counts
    mass, _ = MassForest(**trees).fit(X).mass_and_depth(new)
    scores = MassSVM(nu=1, **trees).fit(X).score_samples(new)
    assert scores == pytest.approx(mass.mean(axis=1))


@tables
@pytest.mark.parametrize("nu", [0.02, 0.5])
def test_the_same_solution_as_the_precomputed_kernel(X, nu):
    model = MassSVM(33, nu=nu, tol=1e-8, random_state=0).fit(X)
    K, K_fresh = kernel(model.features_, X, X), kernel(model.features_, FRESH, X)
    assert K.diagonal() == pytest.approx(1)
    scores = model.score_samples(FRESH)
    assert scores == pytest.approx(K_fresh[:, model.support_] @ model.dual_coef_[0])
    for make in OneClassSVM, svm.OneClassSVM:
        peer = make(kernel="precomputed", nu=nu, tol=1e-8).fit(K)
        assert scores == pytest.approx(peer.score_samples(K_fresh), abs=1e-4)
        assert model.offset_ == pytest.approx(peer.offset_[0], abs=1e-4)


@tables
@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.1, 0.9, 1])
def test_at_most_nu_is_flagged(X, nu):
    model = MassSVM(nu=nu, random_state=0)
    labels = model.fit_predict(X)
    assert np.array_equal(labels, model.predict(X))
    assert np.mean(labels == -1) <= nu <= len(model.support_) / len(X)
    assert model.predict([[0, 0, 1e30]]) == -1


@pytest.mark.parametrize("columns", [1, 2, 12])
def test_a_large_fit_is_optimal(columns):
    X = np.random.default_rng(columns).normal(size=(20_000, columns))
    model = MassSVM(nu=0.3, random_state=0).fit(X)
    phi, a = model.features_.transform(X), np.zeros(len(X))
    a[model.support_] = model.dual_coef_[0]
    scores = phi @ (a @ phi)
    assert a.sum() == pytest.approx(6000) and a.min() >= 0 and a.max() <= 1
    assert scores[a > 0].max() - scores[a < 1].min() < 1.001e-3


@pytest.mark.parametrize("columns", [1, 2, 3, 5])
def test_the_default_frontier_holds_fresh_rows(columns):
    X, new = np.random.default_rng(0).normal(size=(2, 1000, columns))
    assert np.mean(MassSVM(nu=0.1, random_state=0).fit(X).predict(new) == -1) < 0.16


def test_far_rows_vouch_neither_for_each_other_nor_for_new_ones():
    far = [[1e3, 0, 0], [1e6, 0, 0], [1e9, 0, 0], [0, -1e6, 0], [1e300, -1e300, 0]]
    model = MassSVM(random_state=0).fit(np.r_[G, far])
    assert model.score_samples(far) == pytest.approx(1)  # each has only its own weight
    assert model.score_samples([[1e12, 0, 0], [-1e6, 0, 0]]).tolist() == [0, 0]


def test_rows_do_not_meet_just_because_their_leaf_is_empty():
    X = np.random.default_rng(0).random((3000, 2))
    features = MassFeatures(max_samples=4, max_depth=16, random_state=0).fit(X)
    leaves = features.forest_.apply(X)
    empty = np.flatnonzero(features._forest.trees.mass == 0)
    assert np.isin(leaves, empty).mean() > 0.1
    assert features.transform(X)[:, empty].nnz == 0


def test_a_constant_column_that_moves():
    model = MassSVM(random_state=0).fit(np.c_[G, np.zeros(500)])
    assert model.score_samples(np.outer([1e6, -1e6, 1e-3], [0, 0, 0, 1])).tolist() == [0, 0, 0]


def test_features_serve_a_linear_model():
    y = np.linalg.norm(G, axis=1) > 1.5
    pipeline = make_pipeline(MassFeatures(random_state=0), SGDClassifier(random_state=0)).fit(G, y)
    assert pipeline.score(FRESH, np.linalg.norm(FRESH, axis=1) > 1.5) > 0.85
    phi = pipeline[0].transform(G)
    assert phi.has_canonical_format and phi.shape[1] == len(pipeline[0].get_feature_names_out())
    assert (phi != MassFeatures(random_state=0).fit_transform(G)).nnz == 0


def test_max_iter_warns_and_verbose_reports(capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = MassSVM(max_iter=3, verbose=True, random_state=0).fit(G)
    assert (model.n_iter_, model.fit_status_) == (3, 1)
    assert "gap" in capsys.readouterr().err


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_frame_reaches_the_features_and_the_frontier_plot():
    frame = pd.DataFrame(G[:, :2], columns=["a", "b"])
    model = MassSVM(nu=0.1, random_state=0).fit(frame)
    assert model.features_.transform(frame).nnz == 64 * 500
    ax = plot_frontier(model, frame, outliers=frame[:3] + 9, resolution=50)
    assert "outliers: 0 of 3 missed" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("shape", [(1000, 3), (2000, 60)])
@pytest.mark.parametrize("family", HEALTHY)
def test_the_default_flags_a_small_share_and_far_rows(family, shape):
    rng = np.random.default_rng(0)
    X, fresh = healthy(family, shape, rng), healthy(family, (2000, shape[1]), rng)
    model = MassSVM(random_state=0)
    labels = model.fit_predict(X)
    assert np.array_equal(labels, model.predict(X)) and np.mean(labels == -1) <= 0.011
    assert np.mean(model.predict(fresh) == -1) < 0.05
    assert model.predict(X[:1] + 1e9) == -1
