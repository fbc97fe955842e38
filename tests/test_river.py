"""The river adapter."""

import subprocess
import sys

import numpy as np
from river import anomaly, compose, preprocessing
from sklearn.metrics import roc_auc_score
from test_stream import KEYS, G, dicts, equal, eventful, new, with_anomalies

from massnb.mass.river import RiverMassStream


def test_river_adapter_gives_one_minus_the_score():
    S = eventful()
    detector, scores = RiverMassStream(new(patience=400)), []
    for row in dicts(S):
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
