"""MassStream: detection, alarm rates, independence of batching, and awkward input."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from massnb import MassStream
from massnb.mass.stream import normals

r = np.random.default_rng
G = r(0).normal(size=(500, 3))
G_AND_OUTLIERS = np.r_[G, G[:5] / 2 + 6]
KEYS = ["flow", "pressure", "heat"]
equal = np.testing.assert_array_equal


def new(**parameters):
    return MassStream(**{"random_state": 0, **parameters})


def sensors(n_rows, seed=0):
    return r(seed).normal(500, 10, (n_rows, 3))


def with_anomalies(n_rows=2000):
    S, y = sensors(n_rows), np.zeros(n_rows, bool)
    y[300::50] = True
    S[y] += 60
    return S, y


def eventful():
    "With a patience of 400, this has a burst, a lasting change, a drift, a return and gaps."
    S, _ = with_anomalies(3000)
    S[700:900] += 60
    S[1300:] += 500
    S[2000:] += np.arange(1000)[:, None] / 50
    S[2700:] = sensors(300, seed=1)
    S[::37, 1] = np.nan
    return S


def dicts(X, keys=KEYS):
    return [dict(zip(keys, row, strict=True)) for row in X.tolist()]


def alarms(X, **parameters):
    stream = new(**parameters)
    return stream.update(X) < stream.offset_


@pytest.mark.parametrize("spike", [None, 10, 260])
def test_finds_anomalies_without_bounds_and_after_a_spike(spike):
    S, y = with_anomalies()
    start = 250 if spike is None else 750
    if spike:
        S[spike] = 1e6
    assert roc_auc_score(y[start:], -new().update(S)[start:]) >= 0.98


@pytest.mark.parametrize("patience", [100, 700, 2500])
@pytest.mark.parametrize("change", [1000, 4321])
def test_a_change_is_normal_after_exactly_patience_rows(patience, change):
    S = sensors(10_000)
    S[change:] += 500
    flagged = alarms(S, patience=patience)
    assert flagged[change : change + patience - 30].all()
    assert flagged[change + patience :][:500].mean() < 0.05


def test_anomalies_are_found_again_at_the_new_level():
    S, y = with_anomalies(6000)
    S[1000:] += 500
    assert roc_auc_score(y[3500:], -new().update(S)[3500:]) >= 0.98


@pytest.mark.parametrize("start", [300, 1900, 6200, 9000])
@pytest.mark.parametrize("shape", ["shifted", "stuck", "one column"])
def test_a_burst_is_flagged_and_leaves_no_trace(start, shape):
    S = sensors(start + 7000)
    for burst in (S[start : start + 600], S[start + 5000 : start + 5600]):
        if shape == "stuck":
            burst[:] = 0
        else:
            burst[:, : 1 if shape == "one column" else 3] += 60
    flagged = alarms(S)[start:]
    assert flagged[:600].mean() >= 0.9
    assert flagged[600:1600].mean() <= 0.05
    assert flagged[5000:5600].mean() >= 0.9


def test_an_outage_in_the_warm_up_does_not_hide_the_next():
    S = sensors(600)
    S[100:130, 0] = S[400:430, 0] = 0
    assert alarms(S)[400:430].all()


def test_a_sudden_burst_in_a_wandering_series_is_not_learnt():
    X = lfilter([0.3], [1, -0.95], r(0).normal(size=(12_000, 2)), axis=0)
    X[6000:6600] = X[10_000:10_600] = 6
    assert alarms(X)[10_000:10_600].all()


def test_bursts_that_fill_much_of_the_stream_become_normal():
    S = sensors(20_000)
    S[np.arange(len(S)) % 1000 >= 600] += 100
    flagged = alarms(S)
    assert flagged[600:1000].all()
    assert flagged[12_000:].mean() < 0.03


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("length", [2600, 9000])
def test_an_earlier_normal_is_recognised_at_once(length, seed):
    X = r(seed).normal(size=(length + 6000, 1))
    X[3000 : 3000 + length] -= 50
    flagged = alarms(X, random_state=seed)
    assert flagged[3000:5400].all()
    assert flagged[3000 + length :][:100].sum() <= 5 and flagged[3000 + length :].mean() < 0.025


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "lengths", [(500, 200), (1000, 400), (5000, 2000), (3000, 3000), (300, 2000), (900, 900, 900)]
)
def test_blocks_that_take_turns_are_quiet_from_the_third_return(lengths, seed):
    block = np.tile(np.arange(len(lengths)).repeat(lengths), 8)
    X = r(seed).normal(size=(len(block), 2)) * (1 + block[:, None]) + 40 * block[:, None]
    X[-50::10] += 500
    flagged = alarms(X, random_state=seed)
    assert flagged[lengths[0] :][: min(lengths[1], 2000)].all() and flagged[-50::10].all()
    for k in range(len(lengths)):
        assert flagged[3 * sum(lengths) :][block[3 * sum(lengths) :] == k].mean() < 0.03


def test_two_unlike_faults_in_quick_succession_stay_faults():
    S = sensors(12_000)
    S[5000:5600] += 100
    S[6000:6600] -= 100
    S[11_000:11_100] -= 100
    assert alarms(S)[11_000:11_100].all()


def test_only_the_latest_normals_are_kept():
    stream, sizes = new(patience=300), []
    for level in range(20):
        sizes.append(len(pickle.dumps(stream.partial_fit(sensors(1000, level) + 1000 * level))))
    assert (
        stream.predict(500 + 1000 * np.arange(20)[:, None].repeat(3, 1)).tolist()
        == [-1] * 14 + [1] * 6
    )
    assert max(sizes) < 1.2 * sizes[6]


def test_rounding_in_a_constant_is_not_movement():
    equal(new().fit(np.full((500, 1), 0.3)).predict([[0.1 + 0.2], [0.31]]), [1, -1])


def test_none_and_nan_in_a_dict_are_gaps():
    stream = new().fit(dicts(G))
    scores = [
        stream.score_samples({"flow": 0, "pressure": gap, "heat": 0}) for gap in (None, np.nan)
    ]
    assert scores[0] == scores[1] < stream.offset_


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.1])
@pytest.mark.parametrize("shape", [np.positive, lambda noise: np.exp(2 * noise)])
def test_alarm_rate_is_the_requested_one(rate, shape):
    streams = (shape(r(seed).normal(size=(50_000, 4))) for seed in range(3))
    assert np.mean([alarms(X, false_alarm_rate=rate) for X in streams]) == pytest.approx(
        rate, rel=0.5 if rate < 0.01 else 0.2
    )


def test_scores_mean_the_same_before_and_after_a_change_of_shape():
    X = np.r_[sensors(10_000), r(1).exponential(1e-3, (15_000, 3))]
    p = new().update(X)
    for period in (p[2000:10_000], p[13_000:]):
        assert np.quantile(period, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)


def test_wandering_and_drifting_raise_few_alarms():
    noise = r(2).normal(size=(40_000, 3))
    assert alarms(lfilter([1], [1, -0.95], noise, axis=0)).mean() < 0.03
    assert alarms(noise + np.arange(len(noise))[:, None] / 4000).mean() < 0.05


@pytest.mark.parametrize("warm_up", [20, 250])
def test_warm_up_gives_nan_and_no_alarm(warm_up):
    stream = new(warm_up=warm_up)
    assert np.isnan(stream.update(G[: warm_up - 1])).all()
    assert np.isnan(stream.score_samples([[1e6, 0, 0]])).all()
    equal(stream.predict([[1e6, 0, 0]]), [1])
    equal(np.isnan(stream.update(G[:2])), [True, False])
    equal(stream.predict([[1e6, 0, 0]]), [-1])


@pytest.mark.parametrize("seed", range(5))
def test_any_split_and_any_method_give_the_same_scores(seed):
    S, rng = eventful(), r(seed)
    expected, stream = new(patience=400).update(S), new(patience=400)
    for rows in np.split(np.arange(len(S)), np.sort(rng.integers(1, len(S), 3**seed))):
        if rng.random() < 0.3:
            stream.partial_fit(S[rows])
        else:
            equal(stream.update(S[rows]), expected[rows])
        stream = pickle.loads(pickle.dumps(stream))
    equal(stream.score_samples(S), new(patience=400).partial_fit(S).score_samples(S))


def test_row_by_row_scores_come_from_before_learning():
    S = eventful()
    expected, stream = new(patience=400).update(S), new(patience=400).partial_fit(S[:1])
    before, updated = zip(
        *[(stream.score_samples(row)[0], stream.update(row)[0]) for row in S[1:, None]], strict=True
    )
    equal(before, expected[1:])
    equal(updated, expected[1:])


def test_every_container_gives_the_same_scores():
    S = sensors(700).round()
    read_only = S.copy()
    read_only.flags.writeable = False
    arrays = S.astype(np.float32), S.astype(int), np.asfortranarray(S), S.repeat(2, 1)[:, ::2]
    frames = pd.DataFrame(S, columns=KEYS), pl.DataFrame(S, KEYS)
    for X in (*arrays, read_only, S.tolist(), *frames, dicts(S), dicts(S, range(3))):
        stream = new()
        equal(np.r_[stream.update(X[:300]), stream.update(X[300:])], new().update(S))
    equal(S, sensors(700).round())


def test_dicts_are_matched_by_key_and_mix_with_frames():
    S = sensors(400)
    for head in (pd.DataFrame(S[:300], columns=KEYS), dicts(S[:300])):
        stream = new().partial_fit(head)
        scores = [stream.update(dict(reversed(row.items())))[0] for row in dicts(S[300:350])]
        equal([*scores, *stream.update(pd.DataFrame(S[350:], columns=KEYS))], new().update(S)[300:])


def test_the_stream_keeps_no_view_of_what_it_takes_or_returns():
    S, stream, scores = eventful(), new(patience=400), []
    for batch in np.split(S.copy(), 30):
        returned = stream.update(batch)
        scores.extend(returned)
        batch[:], returned[:] = 0, 0
    equal(scores, new(patience=400).update(S))


def test_pausing_scores_without_learning():
    S, stream = sensors(2000), new()
    stream.update(S[:700])
    stream.paused = True
    assert (stream.update(sensors(5000) + 500) < stream.offset_).all()
    stream.partial_fit(sensors(5000) + 500).set_params(paused=False)
    equal(stream.update(S[700:]), new().update(S)[700:])


def test_an_empty_batch_changes_nothing():
    stream = new().partial_fit(G)
    before = pickle.dumps(stream)
    assert stream.update([]).shape == stream.update(G[:0]).shape == (0,)
    assert pickle.dumps(stream) == before


def long_frame_ending_in(value):
    return pd.DataFrame(np.r_[sensors(3000), [[1, value, 3]]], columns=KEYS)


@pytest.mark.parametrize("method", ["update", "partial_fit", "score_samples"])
@pytest.mark.parametrize("n_before", [100, 499, 600])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"flow": 1, "heat": 3}, "lacks the key 'pressure'"),
        ({"flow": 1, "presure": 2, "heat": 3}, "'pressure'.*'presure'"),
        ({"flow": 1, "pressure": 2, "heat": 3, "site": 4}, "unknown key 'site'"),
        ({}, "lacks the key 'flow'"),
        *[
            ({"flow": 1, "pressure": value, "heat": 3}, "'pressure' holds")
            for value in ("2", -np.inf, 10**400, [2], 2j)
        ],
        ([*dicts(G[:5]), {"flow": 1}], "lacks the key 'pressure'"),
        (long_frame_ending_in(np.inf), "'pressure' holds infinity in row 3000"),
        (long_frame_ending_in(np.inf)[-3:], "'pressure' holds infinity in row 2"),
        (long_frame_ending_in(np.inf)[-1:], "'pressure' holds infinity in row 0"),
        (pd.DataFrame(G, columns=KEYS).astype({"heat": "string"}), "'heat'"),
        (pd.DataFrame(G, columns=KEYS[::-1]), "same order"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(method, n_before, bad, message):
    stream = new().partial_fit(dicts(sensors(n_before)))
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match=message):
        getattr(stream, method)(bad)
    assert pickle.dumps(stream) == before


def test_a_bad_first_batch_leaves_the_stream_unstarted():
    stream = new()
    with pytest.raises(ValueError, match="Column 1 holds infinity"):
        stream.update([[1, np.inf]])
    with pytest.raises(NotFittedError):
        stream.score_samples(G)
    with pytest.raises(ValueError, match=r"2 features.*3 features"):
        stream.partial_fit(G).update(G[:, :2])


def test_an_interrupted_batch_can_be_sent_again(monkeypatch):
    S, stream = eventful(), new(patience=400)
    stream.update(S[:600])
    snapshots_left, take_snapshot = [1, 2], normals.take_snapshot

    def interrupt_the_third(*arguments):
        if not snapshots_left:
            raise KeyboardInterrupt
        snapshots_left.pop()
        return take_snapshot(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(normals, "take_snapshot", interrupt_the_third)
        with pytest.raises(KeyboardInterrupt):
            stream.update(S[600:])
    equal(stream.update(S[600:]), new(patience=400).update(S)[600:])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("max_samples", 1),
        ("false_alarm_rate", 0),
        ("patience", 5),
        ("horizon", 1.5),
        ("warm_up", None),
        ("paused", "no"),
        ("n_jobs", 0),
        ("random_state", -1),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        new(**{name: value}).update(G)


@pytest.mark.parametrize("seed", range(12))
def test_any_parameters_give_valid_scores_even_if_changed_midway(seed):
    rng, stream = r(seed), new()
    for number, batch in enumerate(np.split(eventful(), 3)):
        sizes = {name: rng.choice([20, 77, 900]) for name in ("patience", "horizon", "warm_up")}
        stream.set_params(n_estimators=3, max_samples=rng.choice([2, 50, 5000]), **sizes)
        p = stream.update(batch)[0 if number else stream.warm_up :]
        assert ((p > 0) & (p < 1)).all()


@pytest.mark.parametrize(("scale", "shift"), [(1, 1.7e9), (1e-300, 0), ([1e-6, 1, 1e300], 0)])
def test_units_do_not_matter(scale, shift):
    expected = new().update(G_AND_OUTLIERS)
    scores = new().update(G_AND_OUTLIERS * scale + shift)
    assert set(np.argsort(scores)[:5]) == set(range(500, 505))
    np.testing.assert_allclose(scores, expected, atol=0.06)  # rounding moves the odd row over a cut


def test_farther_values_score_strictly_lower():
    stream = new().fit(np.c_[G, np.zeros(500)])
    scores = stream.score_samples([[value, 0, 0, 0] for value in (10, 100, 1e9, 1e300)])
    assert (np.diff(scores) < 0).all()
    equal(stream.predict([[0, 0, 0, 1e6], [0, 0, 0, -1e6], [0, 0, 0, 0]]), [-1, -1, 1])


@pytest.mark.parametrize("X", [np.ones((6000, 3)), G[:1], np.r_[np.zeros((450, 3)), G[:50]]])
def test_a_repeated_row_is_normal(X):
    equal(new().fit(X).predict(X[[0, 0]]), [1, 1])
    assert not alarms(X)[(X[0] == X).all(axis=1)].any()


def test_state_does_not_grow():
    stream, sizes = new(), []
    for seed in range(4):
        sizes.append(len(pickle.dumps(stream.partial_fit(sensors(50_000, seed)))))
    assert max(sizes) < 1.1 * sizes[0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_children_give_the_same_scores():
    stream, X = new().fit(G), r(1).normal(size=(20_000, 3))
    expected = new(n_jobs=1).fit(G).score_samples(X)
    pools = [ThreadPoolExecutor(3)]
    if "fork" in multiprocessing.get_all_start_methods():
        pools.append(ProcessPoolExecutor(1, multiprocessing.get_context("fork")))
    for pool in pools:
        with pool:
            equal(list(pool.map(stream.score_samples, [X] * 3, timeout=60)), [expected] * 3)


def test_fit_restarts_and_the_stream_goes_on_from_there():
    used = new().partial_fit(dicts(sensors(3000)))
    X = r(1).normal(size=(3000, 2))
    scores = used.fit(G[:, :2]).update(X)
    equal(scores, clone(used).fit(G[:, :2]).update(X))
    assert np.mean(scores >= used.offset_) > 0.97


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks():
    check_estimator(new())
