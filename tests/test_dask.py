"""Dask support, on a real cluster of two worker processes. The oracle is the work in memory."""

import os
import time
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from massnb import Detector, MassAD, MassForest, OneClassSVM, load, save, score_dask


@pytest.fixture(scope="module", autouse=True)
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def sales(n, seed=0):
    rng = np.random.default_rng(seed)
    price = np.sort(rng.lognormal(3, 0.5, n))
    return pd.DataFrame(
        {
            "price": price,
            "tax": np.where(rng.random(n) < 0.05, np.nan, price * rng.normal(0.2, 0.01, n)),
            "shop": rng.choice(["north", "North ", "south", "web"], n, p=[0.4, 0.1, 0.3, 0.2]),
            "gift": rng.random(n) < 0.2,
            "wait": pd.to_timedelta(rng.gamma(9, 10, n), "s"),
            "sold": pd.date_range("2024-01-01", periods=n, freq="min"),
        }
    )


def from_pieces(pieces):
    return dd.from_map(lambda piece: piece, pieces, meta=pieces[-1][:0], enforce_metadata=False)


def cut(frame, *places):
    ends = zip([0, *places], [*places, len(frame)], strict=True)
    return from_pieces([frame.iloc[start:stop] for start, stop in ends])


def assert_same_frame(ours, theirs):
    "Equal to the last bit, but for Dask's own type of string."
    if "reason" in theirs:
        theirs = theirs.astype({"reason": "string", "column": "string"})
    assert ours.index.tolist() == theirs.index.tolist()
    pd.testing.assert_frame_equal(ours, theirs.set_axis(ours.index), check_exact=True)


def assert_same_detector(ours, theirs):
    assert ours.set_aside_ == theirs.set_aside_
    assert (ours.n_rows_, ours.n_blank_rows_) == (theirs.n_rows_, theirs.n_blank_rows_)
    np.testing.assert_equal(ours.columns_, theirs.columns_)
    np.testing.assert_array_equal(ours.calibration_, theirs.calibration_)


@pytest.fixture(scope="module")
def detector():
    return Detector(random_state=0).fit(sales(3000))


@pytest.fixture(scope="module")
def fresh():
    frame = sales(2000, seed=1).set_axis([f"row {k % 1500}" for k in range(2000)])
    frame.iloc[:30, 0] *= 20
    frame.iloc[1000, 2] = "moon"
    return frame


def test_sorted_skewed_table_gives_the_detector_of_memory(tmp_path):
    n, rng = 120_000, np.random.default_rng(0)
    frame = sales(n).assign(
        ticket=rng.permutation(n),  # has gaps in the sample, and in every partition
        grams=rng.integers(10 * n, size=n),  # distinct, but with gaps in the table too
        cents=rng.integers(n // 3, size=n),  # no gaps, but repeats in the table
        rebate=np.where(np.arange(n) == 77_777, 2.5, np.nan),
        till=pd.Categorical(rng.integers(4, size=n)),
    )
    frame.loc[n - 12 :, "shop"] = [f"stall {k}" for k in range(12)]
    fitted = Detector(random_state=0).fit(cut(frame, 0, 10, 110_000, 110_000, 115_000))
    assert_same_detector(fitted, Detector(random_state=0).fit(frame))
    assert fitted.set_aside_ == {"ticket": "identifier"}

    save(fitted, tmp_path / "detector")
    report = load(tmp_path / "detector").report(frame[::10])
    assert 0.007 < report.anomaly.mean() < 0.013
    stalls = fitted.report(frame[-12:]).reason
    assert stalls.str.contains("as in 1 of 120,000 training rows").any()
    assert not stalls.str.contains("unseen").any()


def test_partitions_that_disagree_on_types_and_blank_rows():
    frame = sales(900).assign(note=pd.Series(dtype="string"), gift=lambda f: f.gift.astype(object))
    frame["till"] = pd.Categorical(np.repeat(["1", "2", "3"], 300))
    frame.loc[:299, ["shop", "wait", "tax"]] = None
    frame.loc[[400, 899]] = None
    pieces = [frame[k : k + 300] for k in (0, 300, 600)]
    pieces = [piece.assign(till=piece.till.cat.remove_unused_categories()) for piece in pieces]
    pieces[0] = pieces[0].assign(shop=np.nan, wait=None, tax=None)
    fitted = Detector(random_state=0).fit(from_pieces(pieces))
    assert_same_detector(fitted, Detector(random_state=0).fit(frame))
    assert fitted.n_blank_rows_ == 2
    assert_same_frame(fitted.report(from_pieces(pieces)).compute(), fitted.report(frame))


def test_use_and_ignore():
    frame = sales(300).assign(ticket=range(300))
    options = {"use": ["ticket", "sold"], "ignore": "shop", "random_state": 0}
    assert_same_detector(Detector(**options).fit(cut(frame, 99)), Detector(**options).fit(frame))


def test_every_method_answers_as_in_memory(detector, fresh):
    table = cut(fresh, 0, 1, 700, 700, 2000)
    for options in ({}, {"false_alarm_rate": 0.2}):
        lazy, expected = detector.report(table, **options), detector.report(fresh, **options)
        assert lazy.dtypes.equals(lazy.partitions[0].compute().dtypes)
        assert_same_frame(lazy.compute(), expected)
    assert_same_frame(detector.explain(table).compute(), detector.explain(fresh))
    for method in detector.score_samples, detector.decision_function, detector.predict:
        answer = method(table).compute()
        assert list(answer.index) == list(fresh.index)
        np.testing.assert_array_equal(answer, method(fresh))


@pytest.mark.parametrize("rate", [1e-4, 0.05, 0.9])
def test_false_discovery_rate_is_of_the_whole_table(detector, fresh, rate):
    expected = detector.report(fresh, false_discovery_rate=rate)
    assert 0 < expected.anomaly.sum() < len(fresh)
    table = cut(fresh, 0, *range(30, 2000, 200))
    assert_same_frame(detector.report(table, false_discovery_rate=rate).compute(), expected)


def test_answers_line_up_with_parquet_files_that_each_count_from_zero(detector, fresh, tmp_path):
    for k in range(4):
        fresh[500 * k : 500 * (k + 1)].to_parquet(tmp_path / f"{k}.parquet", index=False)
    table, is_flagged = dd.read_parquet(tmp_path), detector.predict(fresh) < 0
    report = detector.report(table).assign(price=table.price)
    for prices in report[report.anomaly].price, table[detector.predict(table) < 0].price:
        np.testing.assert_array_equal(prices.compute(), fresh.price[is_flagged])


def test_no_rows(detector, fresh):
    for options in ({}, {"false_discovery_rate": 0.1}):
        assert detector.report(cut(fresh[:0], 0), **options).compute().shape == (0, 5)
    with pytest.raises(ValueError, match="n_samples=0"):
        Detector().fit(cut(fresh[:0], 0))


def test_nothing_is_read_until_asked_and_mistakes_are_refused_first(detector, fresh):
    unreadable = dd.from_map(lambda k: 1 / k, [0], meta=fresh[:0])
    for method in "report", "explain", "score_samples", "decision_function", "predict":
        assert dask.is_dask_collection(getattr(detector, method)(unreadable))
        with pytest.raises(ValueError, match=r"lacks the columns \['tax'\]"):
            getattr(detector, method)(unreadable.drop(columns="tax"))
        with pytest.raises(NotFittedError):
            getattr(Detector(), method)(unreadable)
    with pytest.raises(ValueError, match="ignore lists"):
        Detector(ignore="shoe").fit(unreadable)
    with pytest.raises(ValueError, match="false_alarm_rate must be"):
        Detector(5).fit(unreadable)
    for method in Detector().fit, detector.report, detector.explain:
        with pytest.raises(ValueError, match="to_dask_dataframe"):
            method(da.zeros((500, 6)))


def test_a_later_fit_leaves_a_lazy_report_alone(fresh):
    detector = Detector(random_state=0).fit(sales(300))
    lazy, expected = detector.report(cut(fresh, 900)), detector.report(fresh)
    detector.fit(sales(300, seed=5))
    assert_same_frame(lazy.compute(), expected)
    assert detector.n_jobs == -1


def test_a_table_that_changes_between_passes_is_refused(tmp_path):
    frame = sales(300)

    def shrinking(path):
        was_read = path.exists()
        path.touch()
        return frame[: 200 if was_read else 300]

    with pytest.raises(ValueError, match="had 300 rows and now has 200"):
        Detector().fit(dd.from_map(shrinking, [tmp_path / "read"], meta=frame[:0]))


def test_object_columns_that_dask_turns_into_text():
    frame = sales(300).astype({"shop": object, "gift": object})
    frame.loc[::7, ["shop", "gift"]] = None
    fitted = Detector(random_state=0).fit(dd.from_pandas(frame, 3))
    assert_same_detector(fitted, Detector(random_state=0).fit(frame))

    frame["price"] = frame.price.map(Decimal)
    assert_same_detector(Detector(random_state=0).fit(dd.from_pandas(frame, 3)), fitted)
    assert_same_frame(fitted.report(dd.from_pandas(frame, 3)).compute(), fitted.report(frame))


@pytest.mark.parametrize(
    "model",
    [
        MassAD(),
        MassForest(),
        OneClassSVM(),
        Detector(),
        make_pipeline(StandardScaler(), IsolationForest(n_estimators=5)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_estimator_scores_a_dask_array(model):
    X = np.random.default_rng(0).normal(size=(400, 3))
    model.fit(X)
    blocks = da.from_array(X, chunks=((150, 0, 250), (2, 1)))
    for method in "score_samples", "predict":
        lazy, expected = score_dask(model, blocks, method), getattr(model, method)(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-12)
    of_unknown_length = score_dask(model, blocks[blocks[:, 0] > 0]).compute()
    np.testing.assert_allclose(of_unknown_length, model.score_samples(X[X[:, 0] > 0]), rtol=1e-12)


def test_score_dask_refuses_mistakes_at_once():
    forest = MassForest(5).fit(np.eye(3))
    for arguments, message in [
        ((forest, np.eye(3)), "in memory"),
        ((forest, da.zeros(3)), "two-dimensional"),
        ((forest, da.eye(4)), "4 columns.*fitted on 3"),
        ((forest, da.eye(3), "fit"), "method must be"),
        ((MassForest(), da.eye(3)), "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            score_dask(*arguments)


@pytest.mark.parametrize("as_frame", [False, True])
def test_each_worker_gets_one_model_on_one_thread(as_frame):
    class Witness(BaseEstimator):
        def __init__(self, n_jobs=-1):
            self.n_jobs = n_jobs

        def fit(self, X):
            self.copy_ = 0
            return self

        def __setstate__(self, state):
            vars(self).update(state, copy_=int.from_bytes(os.urandom(4)))

        def score_samples(self, X):
            time.sleep(0.01)
            return np.full(len(X), self.copy_ if self.n_jobs == 1 else np.nan)

    X = da.zeros((40, 2), chunks=(1, 2))
    copies = score_dask(Witness().fit(X), X.to_dask_dataframe() if as_frame else X).compute()
    assert not np.isnan(copies).any()
    assert len(set(copies)) <= 2


def test_a_lost_worker_costs_no_rows(client, detector, tmp_path):
    frame = sales(4000, seed=2)
    frame.pipe(dd.from_pandas, 16).to_parquet(tmp_path / "in")
    fuse = tmp_path / "fuse"
    fuse.touch()

    def die_once(part):
        if 2000 in part.index and fuse.exists():
            fuse.unlink()
            os._exit(1)
        return part

    before = set(client.run(os.getpid).values())
    table = dd.read_parquet(tmp_path / "in").map_partitions(die_once)
    detector.report(table).to_parquet(tmp_path / "out")
    assert len(before - set(client.run(os.getpid).values())) == 1
    written = pd.read_parquet(tmp_path / "out").sort_index().rename_axis(None)
    assert_same_frame(written, detector.report(frame))
    client.wait_for_workers(2)


def test_a_plain_estimator_does_not_collect_a_dask_table():
    rows = da.ones((10, 2), chunks=5)
    for method in (MassForest().fit, MassForest().fit(np.eye(2)).score_samples):
        with pytest.raises(ValueError, match="score_dask"):
            method(rows)
