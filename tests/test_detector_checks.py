"""Each kind of check finds its kind of error, in words that are true, and leaves the rest alone."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from massnb import Detector, load, save

R = np.random.default_rng
G = R(0).normal(50, 5, (2000, 5))


def fit(table, **parameters):
    return Detector(random_state=0, **parameters).fit(table)


def flagged(model, rows):
    return model.predict(rows) == -1


def noise(n=2000, **columns):
    return pd.DataFrame({"x": R(9).normal(size=n), **columns})


@pytest.mark.parametrize("value", [0, -9999, 90 + R(1).normal(0, 0.1, (120, 5))])
def test_a_clump_scores_lowest(value):
    X = G.copy()
    X[:120] = value
    scores = fit(X).score_samples(X)
    assert np.mean(scores[:120, None] < scores[120:]) >= 0.95


def test_placeholders_blind_nothing():
    X = G.copy()
    X[:40] = -9999
    assert flagged(fit(X), np.r_[X[:40], [[50, 5000, 50, 50, 50]]]).all()


def test_ten_equal_outliers_are_all_flagged():
    X = np.r_[R(0).normal(size=990), [10] * 10][:, None]
    assert flagged(fit(X), X)[990:].all()


def test_a_heavy_tail_blinds_no_other_column():
    X = np.c_[R(0).lognormal(0, 2, 2000), R(1).normal(size=2000)]
    assert flagged(fit(X), np.c_[X[:, 0], np.full(2000, 20)]).all()
    X = R(0).lognormal(size=(2000, 30))
    assert flagged(fit(X), [[-9999, *np.median(X, axis=0)[1:]]]).all()


@pytest.mark.parametrize("seed", range(5))
def test_mostly_zeros_flag_only_the_others(seed):
    X = np.r_[np.zeros(995), 3, 9, 20, 7, 100][:, None]
    assert np.array_equal(Detector(random_state=seed).fit_predict(X) == -1, X[:, 0] > 0)


@pytest.mark.parametrize(("high", "width"), [(6, 1), (3, 1), (3, 3)])
def test_ties_never_push_the_rate_up(high, width):
    X = R(0).integers(1, high, (1000, width))
    for seed in range(10):
        assert np.mean(Detector(random_state=seed).fit_predict(X) == -1) <= 0.01


def test_a_verdict_does_not_hang_on_exact_bits():
    model = fit(G)
    for copy in (G.round(9), G.astype(np.float32)):
        assert np.array_equal(model.predict(copy), model.predict(G))


def test_a_false_discovery_rate_finds_gross_faults():
    for X, is_training in (G.copy(), True), (R(1).normal(50, 5, (200_000, 5)), False):
        X[:30] *= 1000
        found = fit(X if is_training else G).report(X, false_discovery_rate=0.1)["anomaly"]
        assert found[:30].all() and found[30:].sum() <= 15


@pytest.mark.parametrize(
    ("name", "then", "now"),
    [
        ("month", R(0).integers(1, 4, 2000), 4),
        ("date", 45_000 + R(0).integers(90, size=2000), 45_180),
        ("sent", pd.date_range("2025", periods=2000, freq="h"), pd.Timestamp("2026-05")),
    ],
)
def test_time_moving_on_is_no_fault(name, then, now):
    assert flagged(fit(noise(**{name: then})), noise(**{name: now})).mean() <= 0.02


def test_blank_rows_are_flagged_unless_they_were_common():
    blank = np.full((100, 5), np.nan)
    assert flagged(fit(np.r_[G, blank[:1]]), blank).all()
    assert not flagged(fit(np.r_[G, blank]), blank).any()


def test_an_impossible_age_ranks_ahead_of_rare_labels():
    rng = R(0)
    table = pd.DataFrame(rng.choice(list("abc"), (5000, 30), p=[0.6, 0.399, 0.001])).add_prefix("q")
    table["age"] = np.r_[-5, rng.integers(18, 90, 4999)]
    report = fit(table).report(table)
    assert report.score.argmin() == 0 and report.column[0] == "age"


def invoices(seed):
    net, shipping = R(seed).lognormal([3, 1], 1, (2000, 2)).round(2).T
    size = pd.cut(net, [0, 10, 50, np.inf], labels=["S", "M", "L"])
    return pd.DataFrame({"net": net, "shipping": shipping, "total": net + shipping, "size": size})


def test_a_broken_sum_is_found_and_its_rule_listed(tmp_path):
    save(fit(invoices(0)), tmp_path / "model")
    model, rows = load(tmp_path / "model"), invoices(1)
    assert model.rules_["total = net + shipping"] == 1
    assert "total = net + shipping" in model._repr_html_()
    report = model.report(rows.assign(total=rows.total * 1.2))
    assert report.anomaly.mean() >= 0.95 and (report.column == "total").mean() >= 0.9
    assert flagged(model, rows).mean() <= 0.02


@pytest.mark.parametrize("n_cities", [10, 300, 1000])
def test_a_label_that_determines_another(n_cities):
    city = R(0).integers(n_cities, size=15 * n_cities + 1000)
    table = pd.DataFrame({"city": city, "region": city % 7, "wrong": (city + 1) % 7}).map(
        "r{}".format
    )
    model = fit(table[["city", "region"]])
    assert flagged(model, table.assign(region=table.wrong)).mean() >= 0.95
    assert model.rules_["city determines region"] == 1


@pytest.mark.parametrize("name", ["product", "product_id"])
def test_each_product_has_its_own_price(name):
    product = R(0).integers(100, size=3000)
    price = R(1).lognormal(3, 1, 100)[product] * R(2).uniform(0.99, 1.01, 3000)
    table = pd.DataFrame({name: [f"P{k}" for k in product], "price": price})
    report = fit(table).report(table.assign(price=1.2 * price))
    assert report.anomaly.all()
    low = report.reason.str.extract(r"usually ([\d.]+)")[0].astype(float)
    assert np.allclose(low, price, rtol=0.03)


def test_impossible_signs():
    model = fit(noise(price=R(0).lognormal(3, 1, 2000)))
    assert flagged(model, noise(2, price=[0, -1])).all()


def test_a_placeholder_is_a_fault_but_a_common_zero_or_an_explained_clump_is_not():
    is_odd, age = R(0).random(2000) < 0.06, R(1).integers(18, 90, 2000)
    table = noise(age=np.where(is_odd, 999, age))
    assert flagged(fit(table), table)[is_odd].all()
    for rows in (table.assign(plan=np.where(is_odd, "gold", "plain")), noise(age=age * ~is_odd)):
        assert flagged(fit(rows), rows)[is_odd].mean() < 0.1


def test_a_slip_is_named_among_rare_labels():
    towns = ["".join(letters) for letters in R(0).choice(list("abcdefgh"), (40, 7))]
    report = fit(noise(1000, town=["Paris"] * 960 + towns)).report(noise(1, town="Pariss"))
    assert "slip for 'Paris'" in report.reason[0]


def test_impossible_dates():
    start = pd.Timestamp("2025") + pd.to_timedelta(R(0).integers(300, size=2000), "D")
    end = start + pd.to_timedelta(R(1).integers(1, 9, 2000), "D")
    table = noise(start=start, end=end, year=R(2).integers(1950, 2020, 2000))
    model, rows = fit(table), table[:50]
    assert model.rules_["start ≤ end"] == 1
    for column, wrong in [
        ("end", rows.start - pd.Timedelta(days=1)),
        ("start", pd.Timestamp("1900")),
        ("year", 1066),
    ]:
        assert (model.report(rows.assign(**{column: wrong})).column == column).all()


@pytest.mark.parametrize(
    "column",
    [
        {"load_time_ns": R(0).normal(5e8, 1e7, 2000)},
        {"at_risk_amount": R(0).normal(5e8, 1e7, 2000)},
        {"net": R(0).choice(["3G", "4G", "5G"], 2000)},
        {"drive": R(0).choice(["2WD", "4WD"], 2000)},
        {"term": R(0).choice(["36 months", "60 months"], 2000)},
        {"wait": pd.Series(pd.to_timedelta(R(0).random(2000), "h"), dtype=object)},
    ],
    ids=lambda column: next(iter(column)),
)
def test_columns_that_are_used(column):
    table = noise(**column)
    model = fit(table)
    assert model.set_aside_ == {} and flagged(model, table).mean() <= 0.015


def test_an_unreadable_cell_flags_its_row_alone():
    clean = noise(kg=R(0).normal(40, 2, 2000).round(1))
    typed = clean.astype({"kg": str})
    typed.loc[7, "kg"] = "4O.5"
    for table in (clean, typed):
        report = fit(table).report(typed)
        assert report.reason[7] == "kg is '4O.5' (not a number)" and report.anomaly.mean() <= 0.015
    with pytest.raises(ValueError, match=r"'kg' holds numbers as text.*'x' holds numbers as text"):
        fit(clean[["kg", "x"]].map(lambda value: f"{value:.1f}".replace(".", ",")))


def test_long_codes_match_as_integers():
    table = noise(code=9_100_000_000_000_001 + R(0).integers(9, size=2000))
    model = fit(table.astype({"code": "category"}))
    for rows in (table, pa.table(table), pl.from_pandas(table)):
        assert flagged(model, rows).mean() <= 0.015


def test_no_level_is_called_usual_unless_it_is():
    model = fit(noise(grade=R(0).choice(list("ABCDEFGHI"), 2000)))
    assert "usually" not in model.report(noise(1, grade="Z")).reason[0]


@pytest.mark.parametrize("name", ["=cmd()", "a\nb", "@x", "-1+1"])
def test_a_reason_stays_text_in_a_spreadsheet(name):
    (reason,) = fit(pd.DataFrame({name: G[:, 0]})).report(pd.DataFrame({name: [1e6]})).reason
    assert reason[0].isalpha() and reason.isprintable()


def test_other_frames():
    table = noise(y=G[:, 0], kind=["a", "b"] * 1000)
    model = fit(table)
    for rows in (pa.table(pl.from_pandas(table)), pa.record_batch(table.iloc[:, ::-1])):
        assert np.array_equal(model.score_samples(rows), model.score_samples(table))
    for rows in (
        pd.concat([table[["x", "y"]]] * 2, keys=["a", "b"]),
        table.rename(columns={"x": "|x|"}),
    ):
        assert fit(rows).n_rows_ == len(rows)
    with pytest.raises(ValueError, match="'1'"):
        fit(pd.DataFrame({1: G[:, 0], "1": G[:, 1]}))
