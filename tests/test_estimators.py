"""What every estimator promises, on the inputs that trip up other libraries."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from massnb import (
    Detector,
    MassAD,
    MassFeatures,
    MassForest,
    MassStream,
    MassSVM,
    OneClassSVM,
    mass_1d,
)

G = np.random.default_rng(0).normal(size=(500, 3))
H = np.random.default_rng(0).normal(size=(500, 10))
WITH_OUTLIERS = np.r_[G, G[:5] / 2 + 6]

MAKERS = {
    "MassAD": partial(MassAD, random_state=0),
    "MassForest": partial(MassForest, random_state=0),
    "MassSVM": partial(MassSVM, tol=1e-7, random_state=0),
    "OneClassSVM": partial(OneClassSVM, gamma=0.1, nu=0.1, tol=1e-7),
    "Detector": partial(Detector, random_state=0),
}


def each(*names):
    return pytest.mark.parametrize("make", [MAKERS[name] for name in names], ids=names)


WITHOUT_GAPS = "MassAD", "MassSVM", "OneClassSVM"
every = each(*MAKERS)
numbers_only = each(*(name for name in MAKERS if name != "Detector"))
unit_free = each(*(name for name in MAKERS if name != "OneClassSVM"))
fenced = each("MassForest", "Detector")


# Two checks compare a weighted fit with one on repeated rows, to seven digits. That takes a tight
# tolerance and a numeric gamma: 'scale' ignores the sizes of weights, as scikit-learn's does.
# Detector gets a high rate because the checks fit as few as ten rows.
@parametrize_with_checks(
    [
        MassAD(10),
        MassFeatures(10),
        MassForest(10),
        MassSVM(10),
        OneClassSVM(gamma=0.1, tol=1e-10),
        Detector(0.2),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every
def test_pipeline_clone_and_pickle(make):
    pipeline = make_pipeline(StandardScaler(), make()).fit(G)
    scores = pipeline.score_samples(WITH_OUTLIERS)
    assert set(np.argsort(scores)[:5]) == set(range(500, 505))
    assert np.array_equal(clone(pipeline).fit(G).score_samples(WITH_OUTLIERS), scores)
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).score_samples(WITH_OUTLIERS), scores)


def assert_same_ranking(make, rows):
    expected = make().fit(WITH_OUTLIERS).score_samples(WITH_OUTLIERS)
    scores = make().fit(rows).score_samples(rows)
    assert spearmanr(scores, expected).statistic > 0.999
    assert set(np.argsort(scores)[:5]) == set(np.argsort(expected)[:5])


@every
@pytest.mark.parametrize("offset", [1.7e9, [1.7e9, 0, 0]])
def test_offsets(make, offset):
    assert_same_ranking(make, WITH_OUTLIERS + offset)


@unit_free
@pytest.mark.parametrize("unit", [1e-300, 1e300, [1e-6, 1, 1e6]])
def test_units(make, unit):
    assert_same_ranking(make, WITH_OUTLIERS * unit)


@every
def test_types_and_layouts(make):
    base = (G * 2).round()
    expected = make().fit(base).score_samples(base)
    read_only = base.copy()
    read_only.flags.writeable = False
    strided = np.repeat(base, 2, axis=1)[:, ::2]
    arrays = [base.astype("f4"), base.astype(int), np.asfortranarray(base), strided, read_only]
    names = ["a", "b", "c"]
    for rows in [
        *arrays,
        base.tolist(),
        pd.DataFrame(base, columns=names),
        pl.DataFrame(base, names),
    ]:
        assert make().fit(rows).score_samples(rows) == pytest.approx(expected, rel=1e-6)
        assert np.array_equal(rows, base)


@every
@pytest.mark.parametrize("rows", [np.ones((200, 3)), np.r_[np.zeros((450, 3)), G[:50]]])
def test_the_repeated_row_is_normal(make, rows):
    assert (make().fit_predict(rows)[:200] == 1).all()


@numbers_only
def test_one_training_row_is_normal(make):
    assert make().fit_predict(G[:1]).tolist() == [1]


@every
def test_scores_ignore_batch_and_threads(make):
    rows = np.r_[H, np.random.default_rng(1).normal(size=(30_000, 10))]
    model = make().fit(H)
    scores = model.score_samples(rows)
    assert np.array_equal(make(n_jobs=1).fit(H).score_samples(rows), scores)
    for start, size in [(0, 1), (700, 1), (495, 7), (9000, 37)]:
        part = slice(start, start + size)
        assert np.array_equal(model.score_samples(rows[part]), scores[part])


@every
def test_wrong_width_and_unfitted(make):
    with pytest.raises(NotFittedError):
        make().score_samples(G)
    with pytest.raises(ValueError, match=r"10 features.*expecting 3"):
        make().fit(G).score_samples(H)


@pytest.mark.parametrize(
    ("name", "value", "word"),
    [(name, np.nan, "NaN") for name in WITHOUT_GAPS]
    + [(name, -np.inf, "infinity") for name in (*WITHOUT_GAPS, "MassForest")],
)
def test_non_finite_values_are_named(name, value, word):
    make = MAKERS[name]
    frame = pd.DataFrame(G, columns=["a", "b", "c"])
    model = make().fit(frame)
    scores = model.score_samples(frame)
    faulty = frame.copy()
    faulty.loc[7, "b"] = value
    for method in (model.fit, model.score_samples):
        with pytest.raises(ValueError, match=f"'b' holds {word} in row 7"):
            method(faulty)
    assert np.array_equal(model.score_samples(frame), scores)


@numbers_only
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.empty((0, 3)), "0 sample"),
        (G[:, 0], "2D array"),
        (pd.DataFrame({"a": [1, 2], "b": ["1,5", "2"]}), "'b' holds String"),
        (pd.DataFrame({"a": pd.to_datetime([1, 2])}), "'a' holds Datetime"),
    ],
)
def test_bad_rows(make, rows, message):
    with pytest.raises(ValueError, match=message):
        make().fit(rows)


@each(*WITHOUT_GAPS)
def test_a_mask_is_never_ignored(make):
    masked = np.ma.masked_equal(np.r_[G, [[-9999, 0, 0]]], -9999)
    for method in (make().fit, make().fit(G).score_samples, lambda X: mass_1d(X[:, 0])):
        with pytest.raises(ValueError, match="masked"):
            method(masked)


@each("MassAD", "MassForest")
def test_scikit_learns_ways_to_give_sizes_and_shares(make):
    def scores(**parameters):
        return make(**parameters).fit(H).score_samples(H).tolist()

    assert scores(max_samples=0.4) == scores(max_samples=np.uint8(200)) == scores(max_samples=200)
    assert scores(max_samples="auto") == scores(max_samples=256)
    assert scores(max_samples=1.0) == scores(max_samples=10**6)
    assert 0 < np.mean(make(contamination="auto").fit_predict(np.r_[H, H + 0.5]) == -1) <= 0.01
    rows = np.random.default_rng(0).standard_cauchy((30_000, 2))  # more than the pool
    assert (make(contamination=0).fit_predict(rows) == 1).all()


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: MassForest(10**6).fit(G), "65536"),
        (lambda: MassAD(10**6).fit(G), "65536"),
        (lambda: MassSVM(10**6).fit(G), "65536"),
        (lambda: MassStream(10**6).update(G), "65536"),
        (lambda: MassForest(60_000, max_samples=1.0).fit(np.tile(G, (9, 1))), "67,108,864"),
        (lambda: mass_1d(G[:, 0], 10**9), "256"),
        (lambda: MassAD(level=10**9).fit(G), "256"),
        (lambda: MassForest(contamination=1e-320).fit(G), "1e-300"),
        (lambda: MassStream(false_alarm_rate=1e-320).update(G), "1e-300"),
        (lambda: Detector(1e-320).fit(G), "1e-300"),
    ],
)
def test_impossible_sizes_are_refused_with_the_limit(call, limit):
    with pytest.raises(ValueError, match=limit):
        call()


@every
def test_every_bad_parameter_is_named(make):
    for name in make().get_params().keys() - {"verbose", "shrinking"}:
        with pytest.raises(ValueError, match=name):
            make(**{name: "nonsense"}).fit(G)


@unit_free
def test_an_interrupted_fit_leaves_the_earlier_one(make, monkeypatch):
    model = make().fit(G)
    scores = model.score_samples(G)

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        for module in (type(model).__module__, "massnb.mass.forest"):
            patch.setattr(sys.modules[module], "run_chunks", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.fit(H)
    assert np.array_equal(model.score_samples(G), scores)


@every
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_children(make):
    rows = np.tile(G, (50, 1))
    model = make().fit(G)
    scores = model.score_samples(rows)
    with ThreadPoolExecutor(4) as threads:
        assert all(np.array_equal(s, scores) for s in threads.map(model.score_samples, [rows] * 4))
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert np.array_equal(child.apply_async(model.score_samples, [rows]).get(120), scores)


@each("MassForest", "MassSVM", "Detector")
def test_one_wild_value_is_below_every_training_row(make):
    model = make().fit(H)
    assert model.score_samples(np.eye(10) * 1e9).max() < model.score_samples(H).min()


@fenced
def test_a_constant_column_that_moves(make):
    model = make().fit(np.c_[G, np.zeros(500)])
    rows = np.outer([1e6, -1e6, 1e-3, 0], [0, 0, 0, 1])
    assert model.predict(rows).tolist() == [-1, -1, -1, 1]


@fenced
def test_farther_is_stranger(make):
    scores = make().fit(G).score_samples(np.outer([10, 100, 1e9, 1e100], [1, 0, 0]))
    assert (np.diff(scores) < 0).all()


@each("MassAD", "MassForest", "Detector")
@pytest.mark.parametrize("rows", [H, (G * 1.5).round()])
def test_the_default_flags_at_most_one_percent(make, rows):
    assert np.mean(make().fit_predict(rows) == -1) <= 0.01


def test_importing_is_light():
    heavy = "{'matplotlib', 'dask', 'river', 'nbdev', 'fastcore'}"
    script = f"import sys, massnb; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
