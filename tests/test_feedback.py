"""feedback: what a verdict changes, and all that it must leave alone."""

import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from families import HEALTHY, healthy, shop
from saved_cases import SAVED
from sklearn.exceptions import NotFittedError

from massnb import Detector, MassForest, load, save

both = pytest.mark.parametrize("make", [MassForest, Detector])


def flagged(model, rows):
    return np.mean(model.predict(rows) == -1)


def fitted(make, seed=0, d=5):
    rng = np.random.default_rng(seed)
    return make(random_state=seed).fit(rng.normal(50, 5, (3000, d))), rng


def with_value(rng, n, value, column=0, d=5):
    rows = rng.normal(50, 5, (n, d))
    rows[:, column] = rng.normal(value, 3, n)
    return rows


@both
@pytest.mark.parametrize("d", [1, 5, 40])
@pytest.mark.parametrize("seed", range(3))
def test_a_dismissal_forgives_that_fault_alone(make, d, seed):
    model, rng = fitted(make, seed, d)
    like = with_value(rng, 300, 120, d=d)
    assert flagged(model, like) == 1
    assert model.feedback(with_value(rng, 1, 120, d=d), [False]) is model
    assert flagged(model, like) < 0.05
    assert flagged(model, with_value(rng, 100, 400, d=d)) == 1
    assert flagged(model, with_value(rng, 100, -20, d=d)) == 1
    if d > 1:
        like[:, 1] = 150
        assert flagged(model, like) == 1
        assert flagged(model, with_value(rng, 100, 120, 1, d)) == 1


@both
def test_dismissals_leave_the_other_scores_as_they_were(make):
    model, rng = fitted(make)
    rows = rng.normal(50, 5, (2000, 5)).clip(max=[58, 99, 99, 99, 99])
    before = model.score_samples(rows)
    model.feedback(with_value(rng, 5, 120), np.zeros(5))
    assert np.array_equal(model.score_samples(rows), before)


@both
@pytest.mark.parametrize("seed", range(3))
def test_a_dismissed_cluster_goes_quiet(make, seed):
    model, rng = fitted(make, seed, 8)
    model.feedback(rng.normal(68, 3, (15, 8)), [False] * 15)
    assert flagged(model, rng.normal(68, 3, (300, 8))) < 0.05
    assert flagged(model, rng.normal(32, 3, (300, 8))) == 1


@both
def test_a_dismissed_disagreement_does_not_forgive_the_opposite_one(make):
    rng = np.random.default_rng(0)
    model = make(random_state=0).fit(healthy("correlated", (3000, 2), rng))
    model.feedback([[1, -1]], [False])
    assert model.predict([[1.1, -0.9], [-1, 1], [1, 2.5]]).tolist() == [1, -1, -1]


@both
@pytest.mark.parametrize("seed", range(3))
def test_rows_like_a_confirmed_one_are_flagged(make, seed):
    model, rng = fitted(make, seed)
    frauds = rng.normal([58, 58, 42, 50, 50], 1, (305, 5))
    assert flagged(model, frauds) < 0.1
    model.feedback(frauds[:5], [True] * 5)
    assert flagged(model, frauds[5:]) > 0.8
    assert flagged(model, with_value(rng, 100, 120, 4)) == 1


@both
@pytest.mark.parametrize("family", HEALTHY)
def test_the_rate_holds_even_if_healthy_rows_are_confirmed(make, family):
    rates = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        model = make(random_state=seed).fit(healthy(family, (2000, 4), rng))
        rows, fresh = healthy(family, (1000, 4), rng), healthy(family, (5000, 4), rng)
        reviewed = np.r_[rows[np.argsort(model.score_samples(rows))[:20]], rows[:10]]
        rates.append(flagged(model.feedback(reviewed, rng.random(30) < 0.5), fresh))
    assert np.mean(rates) < (0.03 if family == "repeated rows" else 0.016)


def test_p_values_hold_at_other_rates():
    detector, rng = fitted(Detector)
    detector.feedback(rng.normal(50, 5, (10, 5)), [True] * 10)
    p = detector.report(rng.normal(50, 5, (40_000, 5)))["p_value"]
    for rate in 0.002, 0.05, 0.2:
        assert np.mean(p <= rate) < 1.6 * rate


@both
def test_calls_add_up_and_the_later_verdict_stands(make):
    (model, rng), (at_once, _) = fitted(make), fitted(make)
    rows, probes = with_value(rng, 6, 90), with_value(rng, 500, 70)
    model.feedback(rows[:4], [1, 0, 1, 0]).feedback(rows[2:], [0, 1, 1, 0])
    at_once.feedback(rows, [1, 0, 0, 1, 1, 0])
    assert np.allclose(model.score_samples(probes), at_once.score_samples(probes))
    assert model.reviewed_[1].tolist() == [1, 0, 0, 1, 1, 0]


@both
def test_a_confirmed_row_limits_a_pardon(make):
    model, _ = fitted(make)
    rows = np.array([[100, 50, 50, 50, 50], [130, 50, 50, 50, 50]])
    model.feedback(rows, [False, True])
    assert model.predict(rows + 1).tolist() == [1, -1]


@both
def test_scores_depend_on_neither_batch_nor_threads(make):
    model, rng = fitted(make)
    model.feedback(np.r_[with_value(rng, 3, 90), with_value(rng, 3, 60, 1)], [0, 0, 0, 1, 1, 1])
    rows = rng.permutation(np.r_[with_value(rng, 50, 90), rng.normal(50, 5, (20_000, 5))])
    scores = model.score_samples(rows)
    lowest = np.r_[np.argsort(scores)[:20], np.argsort(-rows[:, 0])[:20]]
    assert np.allclose([model.score_samples(rows[[i]])[0] for i in lowest], scores[lowest])
    assert np.allclose(model.set_params(n_jobs=1).score_samples(rows), scores)


@both
@pytest.mark.parametrize(
    ("verdicts", "remedy"),
    [
        ([-1, 1], "labels == -1"),
        ([True], "one verdict for each"),
        ([[0, 1], [1, 0]], "one verdict for each"),
        ([True, None], "Leave out"),
        ([1, np.nan], "Leave out"),
        (pd.array([True, None]), "Leave out"),
        (pl.Series([True, None]), "Leave out"),
        (np.ma.array([1, 0], mask=[0, 1]), "Leave out"),
        (["yes", "no"], "True or 1"),
        (["0", "1"], "True or 1"),
        ([0.5, 2], "True or 1"),
    ],
)
def test_bad_verdicts_change_nothing(make, verdicts, remedy):
    model = make(random_state=0).fit(X := np.random.default_rng(0).normal(size=(200, 2)))
    before = model.feedback(X[:2], pd.Series([1, 0])).score_samples(X)
    with pytest.raises(ValueError, match=remedy):
        model.feedback(X[2:4], verdicts)
    assert np.array_equal(model.score_samples(X), before) and len(model.reviewed_[1]) == 2


@both
def test_a_week_without_verdicts_changes_nothing(make):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    model = make(random_state=0).fit(frame)
    before = model.score_samples(frame)
    assert np.array_equal(model.feedback(frame[:0], []).score_samples(frame), before)
    assert np.array_equal(model.feedback(*model.reviewed_).score_samples(frame), before)
    with pytest.raises(NotFittedError):
        make().feedback(frame[:1], [True])


@both
@pytest.mark.parametrize("wrap", [np.array, lambda X: pd.DataFrame(X).add_prefix("x")])
@pytest.mark.filterwarnings("error")
def test_verdicts_survive_saving_and_can_be_carried_over(make, wrap, tmp_path):
    rng = np.random.default_rng(0)
    X, rows = wrap(rng.normal(50, 5, (1000, 5))), wrap(with_value(rng, 3, 100))
    gap, more = wrap([[np.nan, 50, 50, 50, 50]]), wrap(rng.normal(55, 1, (2, 5)))
    model = make(random_state=0).fit(X).feedback(rows, [0, 0, 0]).feedback(gap, [0])
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model").feedback(more, [1, 1])
    assert np.array_equal(loaded.score_samples(X), model.feedback(more, [1, 1]).score_samples(X))
    verdicts = loaded.reviewed_
    assert flagged(loaded.fit(X), rows) == 1
    assert np.array_equal(loaded.feedback(*verdicts).score_samples(X), model.score_samples(X))
    assert flagged(loaded, rows) == flagged(loaded, gap) == 0


@pytest.mark.parametrize("name", ["forest_fenced", "detector_table"])
def test_an_old_model_asks_for_a_refit(name):
    with pytest.raises(ValueError, match="Fit it again"):
        load(SAVED / "v4" / f"{name}.massnb").feedback([[0]], [True])


@pytest.mark.parametrize("scoring", ["log_augmented", "augmented", "mass"])
def test_published_scores_learn_too(scoring):
    model, rng = fitted(lambda **seed: MassForest(scoring=scoring, **seed))
    frauds = rng.normal([58, 58, 42, 50, 50], 1, (105, 5))
    before = flagged(model, fresh := rng.normal(50, 5, (5000, 5)))
    model.feedback(np.r_[frauds[:5], with_value(rng, 5, 120)], np.arange(10) < 5)
    assert flagged(model, frauds) > 0.6 and flagged(model, with_value(rng, 100, 120)) < 0.1
    assert flagged(model, fresh) < before + 0.01


DAY = pd.Timedelta(1, "D")
LIKE_AND_UNLIKE = {  # a dismissed fault, and one that it must not forgive
    "label": ({"product": "Gadget"}, {"product": "Widget"}),
    "gap": ({"a": np.nan}, {"b": np.nan}),
    "zero": ({"a": 0}, {"a": -1}),
    "tenth": ({"a": 5}, {"a": 0.05}),
    "unreadable": ({"a": "<0.5"}, {"a": "4O.5"}),
    "order": ({"shipped": lambda t: t.ordered - DAY}, {"shipped": lambda t: t.ordered - 90 * DAY}),
    "era": ({"ordered": pd.Timestamp("1970")}, {"ordered": pd.Timestamp("1800")}),
    "formula": ({"total": lambda t: t.total * 1.1}, {"total": lambda t: t.total * 3}),
    "pair": ({"aisle": "A2"}, {"aisle": "A3"}),
}


@pytest.mark.parametrize("fault", LIKE_AND_UNLIKE)
@pytest.mark.parametrize("wrap", [lambda frame: frame, pl.from_pandas])
def test_each_check_is_waived_narrowly(fault, wrap):
    rng = np.random.default_rng(0)
    past, rows = shop("normal", 3000, rng), shop("normal", 300, rng).query("product == 'P1'")
    like, unlike = (rows.assign(**cells) for cells in LIKE_AND_UNLIKE[fault])

    def share(detector, faulty):  # among sound rows, or a column of text would be refused
        padded = pd.concat([faulty, past.astype({"a": str if fault == "unreadable" else float})])
        return np.mean(detector.predict(wrap(padded))[: len(faulty)] == -1)

    detector = Detector(random_state=0).fit(wrap(past))
    assert share(detector, like) == 1
    detector.feedback(wrap(like[:6]), [False] * 6)
    refitted = Detector(random_state=1).fit(wrap(past)).feedback(*detector.reviewed_)
    for model in detector, refitted:
        assert share(model, like) < 0.1
        assert share(model, unlike) == share(model, like.assign(c=500.0)) == 1
    assert set(detector.report(pd.concat([like[:3].assign(c=500.0)])).column) == {"c"}


def test_a_reason_says_that_the_row_is_like_a_confirmed_one():
    detector, rng = fitted(Detector)
    rows = rng.normal([56, 56, 44, 50, 50], 0.5, (6, 5))
    report = detector.feedback(rows[:5], [True] * 5).report(rows[5:])
    assert report["reason"][0].startswith("like a confirmed anomaly")


def test_a_table_of_labels_learns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("abcdef"), (4000, 4))).add_prefix("x")
    detector = Detector(random_state=0).fit(table)
    detector.feedback(table[:5].assign(x0="a", x1="b", x2="c"), [True] * 5)
    assert flagged(detector, table[5:50].assign(x0="a", x1="b", x2="c")) > 0.5
    assert flagged(detector, table) < 0.015


def test_a_dismissed_empty_row_forgives_no_single_gap():
    table = shop("normal", 1000, np.random.default_rng(0))
    empty = table[:0].reindex([0])
    detector = Detector(random_state=0).fit(table).feedback(empty, [False])
    assert flagged(detector, empty) == 0 and flagged(detector, table.assign(a=np.nan)) == 1


def test_a_saved_file_holds_no_column_that_was_set_aside(tmp_path):
    table = shop("normal", 500, np.random.default_rng(0)).assign(
        note="hush", id=[f"secret{i}" for i in range(500)]
    )
    save(Detector(ignore="note").fit(table).feedback(table[:9], [1] * 9), tmp_path / "model")
    header = zipfile.ZipFile(tmp_path / "model").read("model.json")
    assert b"hush" not in header and b"secret" not in header
