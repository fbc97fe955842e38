"""The fits that `tests/saved` holds, and how to ask a model for its answers.

Run this file to store the cases that a new format version lacks. It never rewrites a file.
"""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from families import shop
from scipy import sparse

from massnb import (
    Detector,
    MassAD,
    MassFeatures,
    MassForest,
    MassStream,
    MassSVM,
    Monitor,
    OneClassSVM,
    save,
)
from massnb.storage.upgrades import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


def numbers(n_rows, seed):
    "A normal, a long-tailed, a mostly zero and a constant column, with three gross values."
    rng = np.random.default_rng(seed)
    normal, tail = rng.normal(size=n_rows), rng.lognormal(size=n_rows)
    X = np.c_[normal, tail, rng.poisson(0.2, n_rows), np.full(n_rows, 0.3)].round(2)
    X[[1, 2, 3], [0, 1, 3]] = 40, -9999, 1
    return X


def parcels(n_rows, seed):
    "A mixed table whose first six rows are faults. Two rows are blank, and some are repeated."
    rng = np.random.default_rng(seed)
    service = pd.Series(rng.choice(["letter", "parcel", "pallet"], n_rows, p=[0.5, 0.3, 0.2]))
    km = rng.uniform(20, 600, n_rows).round()
    weight = service.map({"letter": 0.1, "parcel": 4, "pallet": 300})
    table = pd.DataFrame(
        {
            "parcel_id": np.arange(n_rows),
            "sent": pd.date_range("2025-03-03", periods=n_rows, freq="5min"),
            "born": pd.Timestamp("1980") + pd.to_timedelta(rng.integers(9000, size=n_rows), "D"),
            "service": service,
            "express": rng.random(n_rows) < 0.3,
            "kg": (weight * rng.gamma(16, 1 / 16, n_rows)).round(3),
            "km": km,
            "transit": pd.to_timedelta((120 + km + rng.normal(0, 15, n_rows)).round(), "min"),
            "insured": np.where(rng.random(n_rows) < 0.8, np.nan, rng.integers(500, size=n_rows)),
            "vat": 0.2,
        }
    )
    table.loc[0, "kg"] *= 100
    table.loc[1, "service"] = "drone"
    table.loc[2, "km"] = np.nan
    table.loc[3, ["km", "transit"]] = [50, pd.Timedelta(hours=11)]
    table.loc[4, "vat"] = 0.25
    table.loc[5, ["service", "kg"]] = ["letter", 4.1]
    repeated = table.iloc[[*range(n_rows), 10, 10, *[11] * 5]].reset_index(drop=True)
    return repeated.astype({"express": "boolean"}).reindex(range(len(repeated) + 2))


def readings():
    "A stream with a burst in rows 400 to 470, and a lasting change from row 700."
    X = np.random.default_rng(0).normal(500, 10, (1100, 2)).round(1)
    X[400:470] += 60
    X[700:] += 500
    return X


def hourly():
    "Two hosts with a daily wave. One has a spike, a gap and a plateau in which the file is saved."
    rng, hours = np.random.default_rng(0), np.arange(600).repeat(2)
    values = (50 + 20 * np.sin(hours * np.pi / 12) + rng.normal(size=1200)).round(2)
    values[[500, 1000]] += 30
    values[780:840:2] -= 25
    values[1100:1160:2] = np.nan
    times = pd.Timestamp("2025-03-10", tz="Europe/Rome") + pd.to_timedelta(hours, "h")
    return pd.DataFrame({"value": values, "time": times, "key": np.tile(["web", "db"], 600)})


def cases():
    "For each name: a fitted model, and the rows to put to it."
    train, fresh = numbers(120, 0), np.r_[numbers(120, 0)[:20], numbers(40, 1)]
    mild, mild_fresh = train[4:64], fresh[24:]
    columns = ["a", "b", "c", "d"]
    named, named_fresh = (pd.DataFrame(X, columns=columns) for X in (train, fresh))
    for scoring in ("fenced", "log_augmented", "augmented", "mass"):
        yield f"forest_{scoring}", MassForest(8, scoring=scoring, random_state=0).fit(train), fresh
    for make in (np.random.default_rng, np.random.RandomState):
        seed = make(0)
        yield f"forest_{type(seed).__name__}", MassForest(3, random_state=seed).fit(train), fresh
    mass_ad = MassAD(6, max_samples=24, level=3, random_state=0).set_output(transform="pandas")
    yield "mass_ad_level_3", mass_ad.fit(named), named_fresh
    yield "mass_features", MassFeatures(4, random_state=0).fit(named), named_fresh
    yield "mass_svm", MassSVM(8, random_state=0).fit(train), fresh
    for kernel in ("linear", "poly", "sigmoid", "rbf", "laplacian"):
        for form, prefix in (np.array, "svm"), (sparse.csr_array, "sparse_svm"):
            svm = OneClassSVM(kernel=kernel, nu=0.2, gamma=0.1, coef0=0.5)
            yield f"{prefix}_{kernel}", svm.fit(form(mild)), mild_fresh
    precomputed = OneClassSVM(kernel="precomputed").fit(mild[:12] @ mild[:12].T)
    yield "svm_precomputed", precomputed, mild_fresh @ mild[:12].T

    X = readings()
    keyed = pd.DataFrame(X, columns=["flow", "pressure"])
    for name, rows, cut in ("warm_up", X, 30), ("burst", X, 440), ("keys", keyed, 650):
        stream = MassStream(6, patience=200, warm_up=100, random_state=0)
        stream.update(rows[:cut].to_dict("records") if name == "keys" else rows[:cut])
        yield f"stream_{name}", stream, rows[cut:]

    past, rest = hourly()[:800], hourly()[800:].reset_index(drop=True)
    monitor = Monitor(period=timedelta(days=1)).fit(past.value, past.time, past.key)
    yield "monitor", monitor, rest

    detector = Detector(0.05, use=["born"], random_state=0).fit(table := parcels(90, 0))
    yield "detector_table", detector, pd.concat([table, parcels(300, 1)], ignore_index=True)

    table = shop("normal", 400, rng := np.random.default_rng(0))
    table.loc[:19, "a"] = -9999
    fresh = shop("normal", 60, rng)
    for row, name in enumerate(["total", "aisle", "shipped", "price"]):
        fresh.loc[row, name] = fresh[name].min()
    rows = pd.concat([table[:5], fresh], ignore_index=True)
    yield "detector_rules", Detector(random_state=0).fit(table), rows
    taught = Detector(random_state=0).fit(table).feedback(fresh[:4], [False, False, True, False])
    yield "detector_verdicts", taught, rows
    X = numbers(40, 1)
    yield (
        "forest_verdicts",
        MassForest(8, random_state=0).fit(train).feedback(X[:4], [1, 0, 0, 1]),
        X,
    )


def answers(model, rows):
    "What `model` says of each of `rows`. A stream learns them too."
    if isinstance(model, MassFeatures):
        features = model.transform(rows)
        return pd.DataFrame({"features": features @ np.arange(features.shape[1])})
    if isinstance(model, Monitor):
        return model.update(rows.value, rows.time, rows.key)
    if isinstance(model, MassStream):
        scores = model.update(rows)
        return pd.DataFrame({"score": scores, "alarm": scores < model.offset_})
    said = {"decision": model.decision_function(rows), "label": model.predict(rows)}
    if isinstance(model, Detector):
        report = model.report(rows)
        said |= {name: list(report[name]) for name in ("p_value", "reason")}
    return pd.DataFrame({"score": model.score_samples(rows), **said})


def stored(path):
    "The rows that are stored beside a saved model, and the answers that it gave."
    table = pd.read_parquet(path.with_suffix(".parquet"))
    rows = table.filter(regex="^[^=]")
    expected = table.filter(regex="^=").rename(columns=lambda name: name[1:])
    return rows.to_numpy() if rows.columns[0] == "0" else rows, expected


if __name__ == "__main__":
    folder = SAVED / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, model, rows in cases():
        if not (path := folder / f"{name}.massnb").exists():
            save(model, path)
            table = pd.DataFrame(rows).rename(columns=str).reset_index(drop=True)
            table = table.join(answers(model, rows).add_prefix("="))
            table.to_parquet(path.with_suffix(".parquet"), compression="zstd", index=False)
