"""The default threshold, on every family of healthy data and of gross faults."""

import numpy as np
import pytest
from families import FAULTS, HEALTHY, SHAPES, healthy, shop, with_faults, with_gaps

from massnb import Detector, MassForest, MassStream

SEEDS = range(5)


def alarm_rates(family, shape, seed, gaps=0):
    rng = np.random.default_rng(seed)
    X, fresh = (with_gaps(healthy(family, (n, shape[1]), rng), gaps, rng) for n in (shape[0], 1000))
    forest = MassForest(random_state=seed).fit(X)
    return [np.mean(forest.predict(rows) == -1) for rows in (X, fresh)]


@pytest.mark.parametrize("shape", ["one column", "usual", "wide"])
@pytest.mark.parametrize("family", HEALTHY)
def test_about_one_percent_of_healthy_rows_are_flagged(family, shape):
    rates = np.array([alarm_rates(family, SHAPES[shape], seed) for seed in SEEDS])
    assert rates.mean(axis=0).max() <= 0.02
    has_few_distinct = (family, shape) == ("repeated rows", "wide")
    assert rates.max() <= (0.08 if has_few_distinct else 0.04)
    if shape == "usual" and family != "flags":  # whose few distinct rows tie
        assert rates[:, 1].mean() >= 0.004


@pytest.mark.parametrize("shape", ["tiny", "small"])
@pytest.mark.parametrize("family", HEALTHY)
def test_small_tables_raise_few_alarms(family, shape):
    training, fresh = np.mean(
        [alarm_rates(family, SHAPES[shape], seed) for seed in range(20)], axis=0
    )
    # A value that 5% of fresh rows have is often missing from 30 rows, or from 40 distinct ones.
    assert training <= 0.04 and fresh <= (0.07 if shape == "tiny" or "repeated" in family else 0.02)


@pytest.mark.parametrize("family", HEALTHY)
def test_gaps_leave_the_rate_alone(family):
    rates = np.mean([alarm_rates(family, SHAPES["usual"], seed, 0.1) for seed in range(2)], axis=0)
    assert rates.max() <= 0.025


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("family", HEALTHY)
def test_gross_faults_are_flagged_and_little_else(family, fault):
    found, false = [], []
    for seed, shape in enumerate(["small", "one column", "usual", "wide"]):
        for share in 0, 0.02, 0.1:
            rng = np.random.default_rng(seed)
            X, is_fault = with_faults(healthy(family, SHAPES[shape], rng), fault, share, rng)
            is_flagged = MassForest(random_state=seed).fit_predict(X) == -1
            found.append(is_flagged[is_fault].mean())
            false.append(is_flagged[~is_fault].mean())
    assert min(found) == 1 and np.mean(false) <= 0.02


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("family", HEALTHY)
def test_a_stream_flags_scattered_faults_and_little_else(family, fault):
    rng = np.random.default_rng(0)
    X, is_fault = with_faults(healthy(family, (6000, 4), rng), fault, 0.06, rng)
    is_alarm, is_fault = MassStream(random_state=0).update(X)[250:] < 0.01, is_fault[250:]
    assert is_alarm[is_fault].mean() >= 0.99 and is_alarm[~is_fault].mean() <= 0.02


@pytest.mark.parametrize("shape", ["one column", "usual", "wide", "shop"])
@pytest.mark.parametrize("family", HEALTHY)
def test_a_detector_keeps_its_rate(family, shape):
    rates = []
    for seed in range(5 if shape in ("usual", "shop") else 12):
        rng, (n, d) = np.random.default_rng(seed), SHAPES.get(shape, (2000, None))
        X, fresh = (healthy(family, (k, d), rng) if d else shop(family, k, rng) for k in (n, 2000))
        detector = Detector(random_state=seed).fit(X)
        rates.append([np.mean(detector.predict(rows) == -1) for rows in (X, fresh)])
    # Each row of these comes five times, or each of 60 columns has four clusters, in 400 rows.
    is_hard = family == "repeated rows" or (family, shape) == ("clusters", "wide")
    assert np.mean(rates, axis=0).max() <= (0.025 if is_hard else 0.015)
    assert np.max(rates) <= (0.06 if is_hard else 0.03)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("family", HEALTHY)
def test_a_detector_flags_gross_faults_and_little_else(family, fault):
    found, false = [], []
    for seed, shape in enumerate(["small", "one column", "usual", "wide"]):
        for share in 0, 0.1:
            rng = np.random.default_rng(seed)
            X, is_fault = with_faults(healthy(family, SHAPES[shape], rng), fault, share, rng)
            is_flagged = Detector(random_state=seed).fit_predict(X) == -1
            found.append(is_flagged[is_fault].mean())
            false.append(is_flagged[~is_fault].mean())
    assert min(found) == 1 and np.mean(false) <= 0.015
