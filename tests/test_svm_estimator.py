"""OneClassSVM beside scikit-learn's: the same where that is right, and right where it is not."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

from massnb import OneClassSVM

G = np.random.default_rng(0).normal(size=(500, 3))
WITH_ANOMALIES = np.r_[G, G[:5] / 2 + 6]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def test_parameters_and_defaults_are_scikit_learns():
    assert OneClassSVM().get_params() == svm.OneClassSVM().get_params() | {"n_jobs": -1}


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("nu", [0.051, 0.501])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"gamma": "auto"},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
        {"kernel": "sigmoid", "gamma": 0.01},
    ],
    ids=str,
)
def test_scores_and_attributes_match_scikit_learn(parameters, nu, container):
    X, fresh = container(G + 3), container(2 * G[::-1] + 3)
    ours = OneClassSVM(nu=nu, **parameters).fit(X)
    theirs = svm.OneClassSVM(nu=nu, tol=1e-5, **parameters).fit(X)
    np.testing.assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=5e-3)
    np.testing.assert_allclose(
        ours.decision_function(fresh), theirs.decision_function(fresh), atol=1e-2
    )
    # The offsets and the direction are as exact as `tol`; the rest are whole numbers.
    tolerances = {"offset_": 2e-3, "intercept_": 2e-3, "fit_status_": 0, "shape_fit_": 0}
    for name, atol in (tolerances | ({"coef_": 2e-3} if ours.kernel == "linear" else {})).items():
        mine, expected = getattr(ours, name), getattr(theirs, name)
        assert (type(mine), np.shape(mine)) == (type(expected), np.shape(expected))
        np.testing.assert_allclose(dense(mine), dense(expected), rtol=0, atol=atol)
    assert ours.n_support_.tolist() == [len(ours.support_)]
    # A row on the very frontier may hold a trace of weight in one solution and none in the other.
    assert len(np.setxor1d(ours.support_, theirs.support_)) <= 1
    assert sparse.issparse(ours.dual_coef_) == sparse.issparse(theirs.dual_coef_)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    np.testing.assert_array_equal(dense(ours.support_vectors_), dense(X)[ours.support_])


def test_sample_weights_match_scikit_learn():
    weights = np.random.default_rng(1).uniform(0.1, 5, len(G))
    ours = OneClassSVM(nu=0.2).fit(G, sample_weight=weights)
    theirs = svm.OneClassSVM(nu=0.2).fit(G, sample_weight=weights)
    np.testing.assert_allclose(ours.decision_function(G), theirs.decision_function(G), atol=3e-3)


@pytest.mark.parametrize(
    ("name", "function"), [("rbf", rbf_kernel), ("laplacian", laplacian_kernel)]
)
def test_named_callable_and_precomputed_kernels_agree(name, function):
    fresh = 2 * G[:50]
    peer = svm.OneClassSVM(kernel="precomputed", nu=0.2).fit(function(G))
    for scores in [
        OneClassSVM(kernel=name, gamma="auto", nu=0.2).fit(G).score_samples(fresh),
        OneClassSVM(kernel=function, nu=0.2).fit(G).score_samples(fresh),
        OneClassSVM(kernel="precomputed", nu=0.2)
        .fit(function(G))
        .score_samples(function(fresh, G)),
    ]:
        np.testing.assert_allclose(scores, peer.score_samples(function(fresh, G)), atol=3e-3)


def test_a_callable_kernel_may_compare_strings():
    def shared_letters(left, right):
        return [[len(set(x) & set(y)) for y in right] for x in left]

    model = OneClassSVM(kernel=shared_letters, nu=0.3).fit(["tea", "eat", "ate", "teas", "seat"])
    assert model.predict(["east", "rhythm"]).tolist() == [1, -1]


def test_nu_of_one_gives_every_row_full_weight():
    model = OneClassSVM(nu=1).fit(G)
    assert model.dual_coef_.shape == (1, 500) and (model.dual_coef_ == 1).all()
    assert model.offset_[0] == pytest.approx(model.score_samples(G).max())


@pytest.mark.parametrize("gamma", ["scale", 100])
@pytest.mark.parametrize("nu", [0.01, 1e-4, 1e-6])
def test_at_most_nu_of_the_rows_are_flagged(nu, gamma):
    model = OneClassSVM(nu=nu, gamma=gamma).fit(G)
    assert (model.predict(G) == -1).mean() <= nu
    assert model.predict([[9, 9, 9]]) == -1


def test_every_tiny_nu_has_the_same_normalised_solution():
    first, *others = (OneClassSVM(nu=nu).fit(G).score_samples(G) / nu for nu in (2e-3, 1e-4, 1e-12))
    for scores in others:
        np.testing.assert_allclose(scores, first, rtol=1e-9)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_shuffling_changes_no_label(container):
    shuffled = np.random.default_rng(1).permutation(G)
    first, second = (OneClassSVM(nu=0.01).fit(container(X)).predict(G) for X in (G, shuffled))
    np.testing.assert_array_equal(first, second)


def test_rows_of_weight_zero_are_left_out():
    X = np.r_[100 * G[:100], G[100:]]
    model = OneClassSVM().fit(X, sample_weight=np.arange(500) >= 100)
    np.testing.assert_allclose(model.score_samples(G), OneClassSVM().fit(G[100:]).score_samples(G))
    np.testing.assert_array_equal(X[model.support_], model.support_vectors_)


@pytest.mark.parametrize("weight", [1e-6, 1e-200, 1e6, 1e30])
def test_equal_weights_of_any_size_give_the_same_labels(weight):
    labels = OneClassSVM(nu=0.1).fit_predict(G, sample_weight=np.full(500, weight))
    np.testing.assert_array_equal(labels, OneClassSVM(nu=0.1).fit_predict(G))


def test_a_weight_is_a_repeat():
    counts = np.random.default_rng(1).integers(4, size=500)
    weighted = OneClassSVM(gamma=0.3).fit(G, sample_weight=counts)
    repeated = OneClassSVM(gamma=0.3).fit(G.repeat(counts, axis=0))
    np.testing.assert_allclose(weighted.score_samples(G), repeated.score_samples(G), atol=2e-3)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("shift", [1.7e9, [1.7e9, 0, 0]])
def test_a_large_shift_changes_no_score(shift, container):
    X = container(WITH_ANOMALIES + shift)
    expected = OneClassSVM(gamma=0.3).fit(WITH_ANOMALIES).score_samples(WITH_ANOMALIES)
    np.testing.assert_allclose(OneClassSVM(gamma=0.3).fit(X).score_samples(X), expected, atol=3e-3)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("X", [np.ones((300, 3)), G[:1], np.r_[np.zeros((450, 3)), G[:50]]])
def test_the_repeated_row_is_normal(X, container):
    labels = OneClassSVM().fit_predict(container(X))
    assert (labels[(X[0] == X).all(axis=1)] == 1).all()


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "sigmoid", "linear"])
def test_scores_depend_on_neither_batch_nor_threads(kernel, container):
    X = container(np.random.default_rng(0).normal(1, size=(1500, 37)))
    scores = OneClassSVM(kernel=kernel).fit(X).score_samples(X)
    model = OneClassSVM(kernel=kernel, n_jobs=1).fit(X)
    for rows in slice(None), slice(0, 1), slice(700, 703), slice(1401, 1500):
        np.testing.assert_array_equal(model.score_samples(X[rows]), scores[rows])


def test_dense_and_sparse_rows_can_be_mixed():
    X = G * (G > 0)
    for model in OneClassSVM().fit(X), OneClassSVM().fit(sparse.coo_array(X)):
        np.testing.assert_allclose(model.score_samples(sparse.csc_array(X)), model.score_samples(X))


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).normal(size=(8000, 4)),
        sparse.random_array((2000, 100_000), density=1e-4, format="csr", random_state=0),
    ],
    ids=["dense", "sparse"],
)
def test_memory_stays_far_below_a_full_matrix(X):
    model = OneClassSVM(cache_size=2).fit(X[:1000])  # compile before measuring
    tracemalloc.start()
    model.fit(X).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6


def test_max_iter_warns_and_is_kept():
    with pytest.warns(ConvergenceWarning, match="max_iter=3") as caught:
        model = OneClassSVM(max_iter=3).fit(G)
    assert (model.n_iter_, model.fit_status_, caught[0].filename) == (3, 1, __file__)


def test_progress_is_shown_only_when_asked(capsys):
    OneClassSVM().fit(G)
    assert capsys.readouterr() == ("", "")
    OneClassSVM(verbose=True).fit(G)
    shown = capsys.readouterr().err
    assert "100%" in shown and "gap" in shown


@pytest.mark.parametrize(
    "bad",
    [
        {"nu": 0},
        {"nu": 1.5},
        {"gamma": -1},
        {"gamma": "wide"},
        {"kernel": "cubic"},
        {"degree": 2.5},
        {"coef0": np.nan},
        {"tol": 0},
        {"cache_size": 0},
        {"max_iter": -2},
        {"shrinking": "no"},
        {"verbose": "yes"},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        OneClassSVM(**bad).fit(G)


@pytest.mark.parametrize(
    ("parameters", "X", "weights", "message"),
    [
        ({}, G, np.r_[1, -1, np.ones(498)], "is -1.0 in row 1"),
        ({}, G, np.full(500, np.nan), "is nan in row 0"),
        ({}, G, np.zeros(500), "weight is zero"),
        ({}, G, np.ones(3), "each of 500 rows"),
        ({}, G * 1e200, None, "Rescale X"),
        ({"kernel": "poly", "gamma": 1}, G * 1e200, None, "Scale the columns"),
        ({"kernel": "linear"}, G * 1e200, None, "Scale the columns"),
        ({"kernel": "precomputed"}, G, None, "must be square"),
        ({"kernel": "precomputed"}, G[:3], None, "must be symmetric"),
        ({"kernel": lambda X, Y: X}, G, None, "one value for each pair"),
        ({"kernel": lambda X, Y: X @ Y.T * np.nan}, G, None, "NaN or infinity"),
    ],
)
def test_bad_input_is_explained(parameters, X, weights, message):
    with pytest.raises(ValueError, match=message):
        OneClassSVM(**parameters).fit(X, sample_weight=weights)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["coef_", "dual_coef_", "support_vectors_"])
def test_attributes_cannot_be_edited_in_place(name, container):
    model = OneClassSVM(kernel="linear").fit(container(G + 3))
    scores, value = model.score_samples(G), getattr(model, name)
    with pytest.raises(ValueError, match="read-only"):
        value /= 2
    assert np.array_equal(model.score_samples(G), scores)


@pytest.mark.parametrize("density", [0.05, 0.3, 1])
@pytest.mark.parametrize("parameters", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_kernels_with_several_solutions_give_one_for_sparse_and_dense(parameters, density):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80, 12)) * (rng.random((80, 12)) < density)
        forms = X, sparse.csr_array(X)
        first, second = (OneClassSVM(**parameters).fit(rows) for rows in forms)
        assert np.array_equal(first.dual_coef_, dense(second.dual_coef_))
        assert np.array_equal(first.predict(forms[0]), second.predict(forms[1]))
