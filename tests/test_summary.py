"""Detector.summary: one finding for one cause, and none for a healthy batch."""

from functools import cache

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from families import HEALTHY, shop
from palmerpenguins import load_penguins

from massnb import Detector, load, save
from massnb.plots import plot_change


def orders(n, seed, family="normal"):
    "A later seed is a later year."
    table, later = shop(family, n, np.random.default_rng(seed)), pd.Timedelta(300 * (seed % 5), "D")
    return table.assign(
        order_id=[f"{seed}-{i}" for i in range(n)],
        ordered=table.ordered + later,
        shipped=table.shipped + later,
    )


@cache
def detector():
    return Detector(random_state=0).fit(orders(4000, 0))


def rows(t, share):
    return np.arange(len(t)) < share * len(t)


FAULTS = {  # the fault; then its column, kind, rows and some of its words
    "dead feed": (lambda t: t.assign(price=np.nan), "price", "empty", 1000, "empty"),
    "dead label": (lambda t: t.assign(product=None), "product", "empty", 1000, "empty"),
    "dead date": (lambda t: t.assign(shipped=pd.NaT), "shipped", "empty", 1000, "empty"),
    "dead id": (lambda t: t.assign(order_id=None), "order_id", "empty", 1000, "empty"),
    "gaps": (lambda t: t.assign(a=t.a.mask(rows(t, 0.2))), "a", "gaps", 200, "20%"),
    "constant": (lambda t: t.assign(b=48.5), "b", "constant", 1000, "always 48.5"),
    "zeros": (lambda t: t.assign(total=0), "total", "zeros", 1000, "always 0"),
    "filled": (lambda t: t.fillna({"tip": 0}), "tip", ("zeros", "gaps"), None, "is 0 in"),
    "sentinel": (lambda t: t.assign(c=t.c.mask(rows(t, 0.03), -1)), "c", "one value", 30, "-1"),
    "pounds": (lambda t: t.assign(a=t.a * 2.2), "a", "unit", 1000, "about 2.2 times"),
    "cents": (lambda t: t.assign(price=t.price * 100), "price", "unit", 1000, "about 100 times"),
    "currency": (
        lambda t: t.assign(price=t.price * 7, total=t.total * 7),
        *("price", "unit", 1000, "total moved with it"),
    ),
    "sign": (lambda t: t.assign(a=-t.a), "a", "unit", 1000, "about -1 times"),
    "shift": (lambda t: t.assign(b=t.b - 20), "b", "shift", 1000, "about 20 lower"),
    "noise": (lambda t: t.assign(b=2 * t.b - 50), "b", ("distribution", "alarms"), None, "b"),
    "part": (
        lambda t: t.assign(a=t.a.mask(rows(t, 0.2), t.a * 1000)),
        *("a", "alarms", 200, "1,000 times"),
    ),
    "tax": (
        lambda t: t.assign(total=t.total.mask(rows(t, 0.3), t.total * 1.2)),
        *("total", "rule", 300, "1.2 times"),
    ),
    "swapped": (
        lambda t: t.assign(shipped=t.shipped.mask(rows(t, 0.1), t.ordered - pd.Timedelta(2, "D"))),
        *("shipped", "rule", 100, "ordered ≤ shipped"),
    ),
    "new": (
        lambda t: t.assign(aisle=t.aisle.mask(rows(t, 0.1), "Z")),
        "aisle",
        "new label",
        100,
        "'Z'",
    ),
    "gone": (lambda t: t[t["product"] != "P2"], "product", "vanished label", None, "never 'P2'"),
    "share": (
        lambda t: t[(t["product"] != "P1") | rows(t, 0.2)],
        *(("product", "aisle"), "label share", None, "moved with it"),
    ),
    "twice": (lambda t: pd.concat([t, t]), "", "repeated rows", 1000, "loaded twice"),
    "some twice": (lambda t: pd.concat([t, t[:20]]), "", "repeated rows", 20, "20 rows"),
    "same id": (
        lambda t: t.assign(order_id=t.order_id.mask(rows(t, 0.02), "1-999")),
        *("order_id", "repeated identifiers", 20, "order_id"),
    ),
    "blank": (lambda t: t.reindex(range(1100)), "", "empty rows", 100, "empty"),
    "nothing": (lambda t: t[:0], "", "empty rows", 0, "no row"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_cause_gives_one_finding(fault):
    plant, column, kind, n_rows, words = FAULTS[fault]
    (finding,) = detector().summary(plant(orders(1000, 1))).itertuples()
    assert finding.column in np.atleast_1d(column) and finding.kind in np.atleast_1d(kind)
    assert n_rows is None or abs(finding.rows - n_rows) <= n_rows / 20
    assert words in finding.description


def test_separate_causes_are_listed_by_size():
    batch = orders(1000, 1)
    batch = batch.assign(a=batch.a.mask(rows(batch, 0.1)), b=batch.b * 10, c=batch.c * 10)
    summary = detector().summary(pd.concat([batch, batch[-300:]]))
    assert [sorted(summary.column[:2]), *summary.column[2:]] == [["b", "c"], "", "a"]


@pytest.mark.parametrize("family", HEALTHY)
def test_healthy_batches_give_no_finding(family):
    fits = [Detector(random_state=0).fit(orders(n, n, family)) for n in (200, 1001, 5002)]
    batches = [orders(n, seed, family) for n in (100, 1000, 8000) for seed in (1, 2, 3)]
    assert np.mean([len(fit.summary(batch)) > 0 for fit in fits for batch in batches]) < 0.1


def test_a_real_table_split_at_random_gives_no_finding():
    shuffles = [load_penguins().sample(frac=1, random_state=seed) for seed in range(20)]
    assert sum(len(Detector().fit(t[:200]).summary(t[200:])) > 0 for t in shuffles) <= 2


def test_a_change_that_is_significant_but_small_is_no_finding():
    rng = np.random.default_rng(0)
    fit = Detector(random_state=0).fit(rng.normal(size=(50_000, 2)))
    batch = rng.normal(0.05, 1.02, (300_000, 2))
    batch[:300, 0] = np.nan
    assert len(fit.summary(batch)) == 0


def test_what_keeps_step_with_time_is_no_finding():
    days = pd.date_range("2025", periods=6000, freq="h")
    table = pd.DataFrame({"when": days, "load": np.random.default_rng(0).gamma(9, 1, 6000)})
    table = table.assign(meter=table.load.cumsum(), lot=days.strftime("batch w%U"), day=days.day)
    fit = Detector(random_state=0).fit(table[:5000])
    assert fit.summary(table[-168:]).empty
    assert fit.summary(table[-168:].assign(meter=0)).kind.tolist() == ["zeros"]


def test_rows_that_coincide_because_a_feed_died_are_no_second_finding():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kg": rng.random(2000), "depot": rng.choice(list("abcdefghijkl"), 2000)})
    assert Detector().fit(table).summary(table.assign(kg=0)).column.tolist() == ["kg"]


@pytest.mark.parametrize(
    "fault", ["pounds", "tax", "new", "twice", "same id", "dead id", "nothing"]
)
def test_every_kind_of_frame_gets_the_same_answer_in_its_kind(fault):
    batch = FAULTS[fault][0](orders(1000, 1)).reset_index(drop=True).astype({"order_id": "string"})
    expected = detector().summary(batch).to_dict("records")
    assert detector().summary(pl.from_pandas(batch)).to_dicts() == expected
    assert detector().summary(pa.table(batch)).to_pylist() == expected
    found = detector().summary(dd.from_pandas(batch, npartitions=5)).compute()
    columns = ["column", "kind", "rows"]
    assert found[columns].values.tolist() == pd.DataFrame(expected)[columns].values.tolist()


def test_a_healthy_summary_still_has_its_columns():
    batch, names = orders(500, 1), ["column", "kind", "rows", "description"]
    assert list(detector().summary(batch).columns) == names
    assert detector().summary(pl.from_pandas(batch)).schema["kind"] == pl.String
    assert detector().summary(dd.from_pandas(batch, npartitions=2)).compute().shape == (0, 4)


def test_a_long_dask_table_is_counted_whole():
    rng = np.random.default_rng(0)
    fit = Detector(random_state=0).fit(pd.DataFrame(rng.normal(size=(2000, 3)), columns=[*"abc"]))
    half = pd.DataFrame(rng.normal(size=(300_000, 3)), columns=[*"abc"])
    half.loc[:29_999, "a"] = np.nan
    batch = dd.from_pandas(pd.concat([half, half], ignore_index=True), npartitions=7)
    assert fit.summary(batch).compute().rows.tolist() == [300_000, 60_000]


def test_a_loaded_detector_gives_the_same_summary(tmp_path):
    save(detector(), tmp_path / "model")
    batch = FAULTS["tax"][0](FAULTS["same id"][0](orders(1000, 1)))
    summary = load(tmp_path / "model").summary(batch)
    assert len(summary) == 2 and summary.equals(detector().summary(batch))


@pytest.mark.parametrize("column", ["a", "count", "tip", "product", "ordered"])
@pytest.mark.parametrize("is_dead", [False, True])
def test_the_shares_of_a_comparison_add_up_and_can_be_drawn(column, is_dead):
    batch = orders(1000, 1)
    batch[column] = batch[column].mask(rows(batch, is_dead))
    shares = detector().compare(batch, column)
    assert np.allclose(shares[["usual", "batch"]].sum(), 1)
    assert shares.batch[shares.value == "(missing)"].sum() == pytest.approx(
        batch[column].isna().mean()
    )
    ax = plot_change(detector(), batch, column)
    assert ("empty" if is_dead else "no finding") in ax.get_title("left")
    plt.close(ax.figure)


def test_the_figure_shows_the_first_finding_as_plain_text():
    batch = orders(1000, 1)
    with pytest.raises(ValueError, match="Name the column"):
        plot_change(detector(), batch)
    with pytest.raises(ValueError, match="not among the columns"):
        plot_change(detector(), batch, "order_id")
    ax = plot_change(detector(), pl.from_pandas(batch.replace({"aisle": {"A1": r"$\oops{$"}})))
    ax.figure.canvas.draw()
    assert r"$\oops{$" in [label.get_text() for label in ax.get_yticklabels()]
    plt.close(ax.figure)
