"""Monitor: quiet on what is usual, one incident for one event, and the same in any batches."""

import pickle
from datetime import timedelta

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

from massnb import Monitor, load, save
from massnb.plots import plot_series

N, DAY, AT = 4032, 288, 2911
T = np.arange(N)
WAVE = 20 * np.sin(2 * np.pi * T / DAY)
SEEDS = range(100, 104)


def clock(n=N, freq="5min", **zone):
    return pd.date_range("2025-03-03", periods=n, freq=freq, **zone)


def noise(seed=100, n=N):
    return np.random.default_rng(seed).normal(size=n)


def pages(values, times=None, after=0, **options):
    incident = np.asarray(Monitor(**options).update(values, times)["incident"])
    opened = np.flatnonzero((incident > 0) & (np.diff(incident, prepend=0) != 0))
    assert len(opened) == incident.max()  # an incident has no holes
    return opened[opened >= after].tolist()


USUAL = {  # a series, and the readings that it takes to learn
    "noise": (lambda rng: rng.normal(size=N), 0),
    "uniform": (lambda rng: rng.random(N), 0),
    "counts": (lambda rng: rng.poisson(4, N), 0),
    "constant": (lambda rng: np.full(N, 0.3), 0),
    "far from zero": (lambda rng: 1e12 + WAVE + rng.normal(size=N), 0),
    "tiny": (lambda rng: 1e-20 * (WAVE + rng.normal(size=N)), 0),
    "trend": (lambda rng: T / 20 + rng.normal(size=N), 0),
    "counter": (lambda rng: rng.poisson(100, N).cumsum(), 0),
    "walk": (lambda rng: rng.normal(size=N).cumsum(), 300),
    "wandering": (lambda rng: lfilter([1], [1, -0.9], rng.normal(size=N)), 300),
    "wave on a trend": (lambda rng: WAVE + T / 50 + rng.normal(size=N), 0),
    "exact wave": (lambda rng: WAVE, 4 * DAY),
    "square wave": (lambda rng: np.sign(WAVE + 1e-9) * 20 + rng.normal(size=N), 3 * DAY),
    "gaps": (lambda rng: np.where(rng.random(N) < 0.1, np.nan, WAVE + rng.normal(size=N)), 0),
    "nightly job": (lambda rng: rng.normal(size=N) + 30 * (T % DAY // 4 == 20), 3 * DAY),
    "uneven job": (
        lambda rng: (
            rng.normal(size=N)
            + ((T + rng.integers(3, size=14).repeat(DAY)) % DAY // 6 == 20)
            * rng.uniform(40, 50, 14).repeat(DAY)
        ),
        4 * DAY,
    ),
}


@pytest.mark.parametrize("name", USUAL)
@pytest.mark.parametrize("times", [None, clock()], ids=["untimed", "timed"])
def test_what_is_usual_is_quiet(name, times):
    make, after = USUAL[name]
    assert sum(len(pages(make(np.random.default_rng(s)), times, after)) for s in SEEDS) < len(SEEDS)


@pytest.mark.parametrize(("freq", "per_day"), [("h", 24), ("10min", 144), ("min", 1440)])
@pytest.mark.parametrize("is_timed", [False, True])
def test_days_and_weeks_are_learnt_together(freq, per_day, is_timed):
    t = np.arange(per_day * 42)
    busy = np.sin(2 * np.pi * (t / per_day - 0.25)).clip(0)
    values = 20 + busy * np.where(t // per_day % 7 < 5, 60, 15) + noise(n=len(t))
    values[night := per_day * 37 + per_day // 12] = 60
    assert pages(values, clock(len(t), freq) if is_timed else None, per_day * 21) == [night]


EVENTS = {  # what happens, for how many readings, and how soon it must be seen
    "spike": (lambda x, rng: x + 10, 1, 0),
    "dip": (lambda x, rng: x - 10, 5, 1),
    "plateau": (lambda x, rng: x + 10, 80, 1),
    "outage": (lambda x, rng: x - 15, 500, 1),
    "new level": (lambda x, rng: x + 5, N, 15),
    "more noise": (lambda x, rng: x + rng.normal(0, 5, len(x)), N, 25),
    "a noisy spell": (lambda x, rng: x + rng.normal(0, 6, len(x)), 300, 25),
    "stuck": (lambda x, rng: x[0], 400, 10),
    "silence": (lambda x, rng: np.nan, 60, 20),
}


@pytest.mark.parametrize("name", EVENTS)
@pytest.mark.parametrize("shape", [0, WAVE], ids=["flat", "wave"])
@pytest.mark.parametrize("times", [None, clock()], ids=["untimed", "timed"])
def test_one_event_opens_one_incident_which_closes(name, shape, times):
    (change, length, delay), n_extra = EVENTS[name], 0
    for seed in SEEDS:
        values = 50 + shape + noise(seed)
        values[AT : AT + length] = change(values[AT : AT + length], np.random.default_rng(0))
        incident = Monitor().update(values, times)["incident"]
        assert incident[AT - 1] == 0 < incident[AT + delay]
        assert incident[min(AT + length + 60, N - 1)] == 0
        assert length > 100 or (incident[AT + delay : AT + length] > 0).all()
        n_extra += len(set(incident[AT:].tolist())) - 2
    assert n_extra <= 1


def test_less_noise_is_an_event():
    result = Monitor().update(noise() * np.where(T < AT, 1, 0.05))
    assert "only" in result["reason"][AT + 80] and result["incident"].max() == 1


def test_readings_that_stop_are_reported_when_they_resume():
    kept = (T < AT) | (T >= AT + 100)
    monitor = Monitor()
    result = monitor.update(pd.Series(noise(), clock())[kept])
    assert result.reason.iloc[AT] == "no value for 8:25:00"
    assert monitor.incidents_[["start", "end"]].tolist() == [(clock()[AT - 1], clock()[AT + 100])]


def test_a_market_that_closes_is_quiet():
    times = clock(DAY * 42)
    times = times[(times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 17)]
    assert pages(noise(n=len(times)), times, after=96 * 6) == []


@pytest.mark.parametrize("huge", [1e9, -1e100])
@pytest.mark.parametrize("place", [0, 20, 1000])
def test_a_huge_value_blinds_nothing_and_like_spikes_are_all_reported(huge, place):
    values, spikes = 50 + WAVE + noise(), [1400, 1630, 2040, 2500, 3111]
    values[place] = huge
    values[spikes] = 62 + WAVE[spikes]
    assert pages(values, clock(), after=1100) == spikes


@pytest.mark.parametrize("is_local", [True, False])
def test_a_clock_change_is_no_event(is_local):
    times = clock(24 * 70 * 4, "15min", tz="Europe/Rome") + pd.Timedelta(200, "D")
    hours = (times if is_local else times.tz_convert("UTC")).hour
    values = noise(n=len(times)) + 30 * (hours == 5) + 20 * ((hours >= 9) & (hours < 17))
    assert pages(pd.Series(values, times), after=96 * 5) == []


def test_irregular_and_repeated_times_still_show_the_day():
    rng = np.random.default_rng(0)
    seconds = np.cumsum(rng.exponential(300, 6000).round(-2))
    values = 20 * np.sin(2 * np.pi * seconds / 86_400) + noise(n=6000)
    values[5000] += 12
    monitor = Monitor().fit(values, seconds)
    assert monitor.incidents_.start[-1] == seconds[5000] and len(monitor.incidents_) <= 3
    assert monitor.periods_[None] == pytest.approx(86_400, rel=0.01)


def test_readings_every_few_seconds_still_learn_a_nightly_job():
    times = clock(6 * 17_280, "5s")
    values = noise(n=len(times)) + 30 * ((times.hour == 3) & (times.minute < 2))
    assert pages(values, times, after=2 * 17_280) == []


def test_a_late_reading_is_passed_over_until_its_clock_proves_right():
    values, times = noise(), clock().to_numpy()
    expected = Monitor().update(values, times)
    result = Monitor().update(np.insert(values, 500, 99), np.insert(times, 500, times[0]))
    assert np.isnan(result["score"][500]) and "earlier" in result["reason"][500]
    assert np.delete(result, 500)[100:].tolist() == expected[100:].tolist()
    times = np.where(T == 500, np.datetime64("2125"), times)
    assert not np.isnan(Monitor().update(values, times)["score"][700:]).any()


def test_the_options():
    values = 50 + noise()
    values[1000] += 10
    values[2000:2300] -= 30
    values[3000] = 54.3
    assert pages(values) == [1000, 2000]
    assert pages(values, direction="up") == [1000]
    assert pages(values, direction="down") == pages(values, min_change=20) == [2000]
    assert pages(values, sensitivity=0.3) == [2000]
    assert 3000 in pages(values, sensitivity=1.6)
    for period, times in (97, None), (timedelta(minutes=485), clock()):
        monitor = Monitor(period=period).fit(5 * (T % 97 < 40) + noise() / 5, times)
        assert monitor.periods_[None] == pytest.approx(97 if times is None else 485 * 60)


def fleet():
    "Three hosts, interleaved, with every kind of event."
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": clock(tz="UTC").repeat(3), "key": ["a", 7, ("b", 1)] * N})
    values = (WAVE[:, None] * [0, 1, 2] + rng.normal(size=(N, 3))).round(3)
    values[1500, 0], values[2000:2400, 1], values[2100:2150, 2] = 30, 5, np.nan
    values[3000:, 0] += 9
    return table.assign(value=values.ravel())


def test_any_split_and_a_restart_give_the_same_answer(tmp_path):
    table, whole = fleet(), Monitor()
    expected, monitor, parts = whole.update(table.value, table.time, table.key), Monitor(), []
    cuts = np.unique([0, 1, 2, 50, 6010, 6330, *np.random.default_rng(0).integers(3 * N, size=20)])
    for first, stop in zip([0, *cuts], [*cuts, 3 * N], strict=True):
        part = table[first:stop]
        parts.append(monitor.update(part.value, part.time, part.key))
        if stop in (0, 2, 6010, 6330):
            save(monitor, tmp_path / "monitor")
            monitor = load(tmp_path / "monitor")
    pd.testing.assert_frame_equal(pd.concat(parts[1:]), expected, check_exact=True)
    assert monitor.incidents_.tolist() == whole.incidents_.tolist() and len(whole.incidents_) >= 4
    single = Monitor()
    rows = [single.update(r.value, r.time, r.key) for r in table.itertuples()]
    pd.testing.assert_frame_equal(pd.DataFrame(np.concatenate(rows)), expected, check_exact=True)


def test_series_are_independent():
    table = fleet()
    together = Monitor().update(table.value, table.time, table.key)
    for first in range(3):
        alone, own = (
            Monitor().update(table.value[first::3], table.time[first::3]),
            together[first::3],
        )
        assert alone.drop(columns="incident").equals(own.drop(columns="incident"))
        assert (alone.incident > 0).equals(own.incident > 0)


def test_incidents_say_what_happened():
    values = 50 + noise()
    values[1000:1003], values[-20:] = [70, 90, 65], values[-20:] - 20
    monitor = Monitor()
    result = monitor.update(values, keys="pump")
    spike, dip = monitor.incidents_
    assert (spike.key, spike.start, spike.end, spike.peak) == ("pump", 1000, 1002, 90)
    assert (spike.direction, spike.is_open, dip.direction, dip.is_open) == (
        "up",
        False,
        "down",
        True,
    )
    assert spike.reason.startswith("90 is far above the expected")
    assert ((result["reason"] != "") == (result["incident"] > 0)).all()
    assert (result["incident"][result["score"] < 0] > 0).all()


def test_the_answer_is_in_the_callers_kind():
    values, times = noise(n=200), clock(200)
    expected = Monitor().update(values, times.to_numpy())
    assert expected.dtype.names == ("score", "incident", "expected", "reason")
    for given, when, kind in [
        (pd.Series(values, times), None, pd.DataFrame),
        (pd.Series(values, times.to_period()).to_frame(), None, pd.DataFrame),
        (pl.Series(values), pl.Series(times), pl.DataFrame),
        (pa.chunked_array([values]), pa.chunked_array([times]), pa.Table),
        (values.tolist(), [time.isoformat() for time in times], np.ndarray),
        (values[:, None], list(times), np.ndarray),
    ]:
        result = Monitor().update(given, when)
        assert isinstance(result, kind)
        assert np.array_equal(result["score"], expected["score"], equal_nan=True)
    assert Monitor().update(pd.Series(values, times)).index.equals(times)
    assert np.isnan(Monitor().update([1, None, 3])["score"]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, np.inf], [900, 901]), "inf at position 1"),
        ((np.inf, 900), "inf at position 0"),
        ((["1", "2"], [900, 901]), "must be numbers"),
        (([[1, 2], [3, 4]], [900, 901]), "one dimension"),
        ((pd.DataFrame({"a": [1], "b": [2]}), [900]), "Pass one of them"),
        (([1, 2], [900]), "2 values but 1 times"),
        (([1, 2], [900, np.nan]), "missing"),
        ((1.0, np.nan), "missing"),
        (([1, 2], ["3 March", "4 March"]), "ISO order"),
        (([1, 2], clock(2)), "now gets dates"),
        ((1.0,), "now gets no times"),
        (([1, 2], [900, 901], ["new"]), "2 values but 1 keys"),
        (([1, 2], [900, 901], ["new", None]), "keys holds None"),
        (([1, 2], [900, 901], ["new", np.nan]), "keys holds nan"),
        (([1, 2], [900, 901], [["a"], ["b"]]), "A key must be"),
    ],
)
def test_a_bad_batch_changes_nothing(arguments, message):
    monitor = Monitor().fit(noise(n=100), np.arange(100))
    before = pickle.dumps(monitor)
    with pytest.raises(ValueError, match=message):
        monitor.update(*arguments)
    assert pickle.dumps(monitor) == before


@pytest.mark.parametrize(
    "options",
    [
        {"sensitivity": 0},
        {"sensitivity": [1]},
        {"direction": "left"},
        {"min_change": -1},
        {"period": "1D"},
        {"period": timedelta(days=1)},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        clone(Monitor(**options)).update([1.0])


def test_state_is_bounded():
    monitor = Monitor().fit(np.random.default_rng(0).standard_t(1.5, 300_000))
    assert len(monitor.incidents_) == 64 and len(pickle.dumps(monitor)) < 100_000


def test_the_figure_shades_each_incident_and_keeps_each_spike():
    values = pd.Series(noise(n=50_000), clock(50_000), name="$x^$")
    values.iloc[[20_001, 30_003]] = 15, 1e9
    result = Monitor().update(values, band=True)
    assert (result.incident[(values > result.high) | (values < result.low)] > 0).all()
    ax = plot_series(values, result)
    ax.figure.canvas.draw()
    assert len(ax.patches) == result.incident.max() and ax.get_ylim()[1] < 100
    assert {15, 1e9} <= set(ax.lines[1].get_ydata())
    plt.close(ax.figure)
    with pytest.raises(ValueError, match="for these values"):
        plot_series(values[:10], result)
