"""The river adapter."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from river import anomaly, checks, compose, preprocessing
from sklearn.metrics import roc_auc_score
from test_stream import KEYS, G, dicts, equal, eventful, new, with_anomalies

from massnb.mass.river import MOST_KEYS, RiverMassStream


def test_river_adapter_gives_one_minus_the_score():
    S = eventful()
    detector, scores = RiverMassStream(new(patience=400)), []
    for row in dicts(S, sorted(KEYS)):
        scores.append(detector.score_one(row))
        detector.learn_one(row)
    equal(scores, np.nan_to_num(1 - new(patience=400).update(S)))
    assert detector.clone().score_one(row) == 0


def test_river_adapter_learns_the_row_it_is_given_not_the_last_one_scored():
    detector, row = RiverMassStream(new().fit(dicts(G))), dict.fromkeys(KEYS, 0.0)
    for values in dicts(G + 1):
        detector.score_one(row)
        row.update(values)
        detector.learn_one(row)
    expected = new().fit(G).partial_fit(G + 1).score_samples(G)
    equal(detector.stream.score_samples(dicts(G)), expected)


def test_river_adapter_works_in_a_pipeline():
    S, y = with_anomalies()
    alarm = anomaly.QuantileFilter(RiverMassStream(new()), 0.97, protect_anomaly_detector=False)
    pipeline, scores = compose.Select(*KEYS) | preprocessing.MinMaxScaler() | alarm, []
    for row in dicts(S):
        scores.append(pipeline.score_one({**row, "site": "north"}))
        pipeline.learn_one({**row, "site": "north"})
    assert roc_auc_score(y[750:], scores[750:]) >= 0.98


def test_importing_massnb_does_not_load_river():
    code = "import sys, massnb; sys.exit('river' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def score_and_learn(model, rows):
    scores = []
    for row in rows:
        scores.append(model.score_one(row))
        model.learn_one(row)
    return np.array(scores)


def test_rivers_own_estimator_checks(monkeypatch):
    S, y = with_anomalies()
    sensors = SimpleNamespace(take=lambda n: list(zip(dicts(S), y, strict=True))[:n])
    monkeypatch.setattr("river.datasets.CreditCard", lambda: sensors)  # which river would download
    checks.check_estimator(RiverMassStream(new()))


def test_the_order_of_keys_makes_no_difference():
    rows = dicts(G)
    backwards = [dict(reversed(row.items())) for row in rows]
    equal(*(score_and_learn(RiverMassStream(new()), each) for each in (rows, backwards)))


@pytest.mark.parametrize("drop_zeros", [False, True])
def test_categories_may_come_late_from_a_one_hot_encoder(drop_zeros):
    sites = np.random.default_rng(0).choice(["north", "south", "east"], 6000)
    sites[:400][sites[:400] == "east"] = "north"
    model = preprocessing.OneHotEncoder(drop_zeros=drop_zeros) | RiverMassStream(new())
    scores = score_and_learn(model, [{"site": site} for site in sites])
    assert np.mean(scores[3000:] > 0.99) < 0.02
    assert drop_zeros or model.score_one({"site": "moon"}) > 0.99


def test_a_misspelt_key_raises_an_alarm_and_a_bad_row_changes_nothing():
    detector = RiverMassStream(new().fit(dicts(G)))
    assert detector.score_one({"flow": 0, "presure": 0, "heat": 0}) > 0.99
    for row, message in (
        ({"site": "north"}, "'site'"),
        (dict.fromkeys(range(MOST_KEYS), 1), "2,000"),
    ):
        with pytest.raises(ValueError, match=message):
            detector.learn_one(row)
    assert detector.stream.keys_ == tuple(KEYS)
