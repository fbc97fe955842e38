"""Seeded families of healthy data and of gross faults, for tests and benchmarks."""

import numpy as np
import pandas as pd


def _clusters(rng, n, d):
    centres = np.random.default_rng(d).normal(0, 10, (4, d))  # the same in fresh rows
    cluster = rng.choice(4, n, p=[0.35, 0.25, 0.2, 0.2])
    return centres[cluster] + rng.normal(size=(n, d)) * np.array([1, 0.3, 2, 1])[cluster, None]


def _mixed(rng, n, d):
    kinds = ["normal", "heavy tails", "counts", "mostly zeros", "bounded"]
    return np.hstack(
        [HEALTHY[kinds[j % len(kinds)]](rng, n, 1) * 10.0 ** (j % 3) for j in range(d)]
    )


HEALTHY = {
    "normal": lambda rng, n, d: rng.normal(50, 5, (n, d)),
    "bounded": lambda rng, n, d: rng.random((n, d)),
    "heavy tails": lambda rng, n, d: rng.lognormal(0, 2, (n, d)),
    "two heavy tails": lambda rng, n, d: rng.standard_t(2, (n, d)),
    "counts": lambda rng, n, d: rng.poisson(3, (n, d)),
    "ratings": lambda rng, n, d: rng.integers(1, 6, (n, d)),
    "tiers": lambda rng, n, d: rng.choice([1, 2, 6, 24], (n, d), p=[0.45, 0.3, 0.17, 0.08]),
    "flags": lambda rng, n, d: rng.random((n, d)) < np.linspace(0.05, 0.5, d),
    "mostly zeros": lambda rng, n, d: rng.lognormal(size=(n, d)) * (rng.random((n, d)) < 0.1),
    "repeated rows": lambda rng, n, d: rng.normal(size=(n // 5 + 1, d)).repeat(5, axis=0)[:n],
    "clusters": _clusters,
    "correlated": lambda rng, n, d: rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, d)),
    "mixed": _mixed,
}
SHAPES = {
    "tiny": (30, 3),
    "small": (200, 3),
    "one column": (1000, 1),
    "usual": (2000, 5),
    "wide": (400, 60),
    "long": (20_000, 8),
}


def healthy(family, shape, rng):
    "Healthy rows of a family. Call it again with the same generator for fresh ones."
    return rng.permutation(HEALTHY[family](rng, *shape).astype(float))


def _far(X, rng, size):
    "Offsets, of either sign, of 30 to 3,000 times the range of each column."
    span = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    return span * rng.choice([-30, 30], size) * 100 ** rng.random(size)


def _one_cell(X, rows, rng):
    cells = np.arange(X.shape[1]) == rng.integers(X.shape[1], size=(len(rows), 1))
    return X[rows] + cells * _far(X, rng, cells.shape)


def _placeholders(X, rows, rng):
    nines = 1 - 10 ** np.ceil(np.log10(max(1000 * np.abs(X[:, 0]).max(), 1e4)))
    return np.c_[np.full(len(rows), nines), X[rows, 1:]]


FAULTS = {
    "scattered": lambda X, rows, rng: X[rows] + _far(X, rng, (len(rows), X.shape[1])),
    "clumped": lambda X, rows, rng: X[rows] / 100 + _far(X, rng, X.shape[1]),
    "placeholders": _placeholders,
    "one cell": _one_cell,
}


def with_faults(X, fault, share, rng):
    "A copy of `X` in which `share` of the rows, and at least one, are faults; and their mask."
    rows = rng.choice(len(X), max(int(share * len(X)), 1), replace=False)
    faulty = X.copy()
    faulty[rows] = FAULTS[fault](X, rows, rng)
    return faulty, np.isin(np.arange(len(X)), rows)


def with_gaps(X, share, rng):
    "A copy of `X` in which each value is missing with probability `share`."
    return np.where(rng.random(X.shape) < share, np.nan, X)


def shop(family, n, rng):
    "A healthy table with labels, dates, gaps and rules, beside three columns of a family."
    product = rng.zipf(1.5, n) % 40
    price = (np.random.default_rng(0).lognormal(3, 1, 40)[product] * rng.normal(1, 0.02, n)).round(
        2
    )
    count, days = (
        1 + rng.poisson(2, n),
        pd.to_timedelta(rng.integers(0, [300, 9], (n, 2)).ravel(), "D"),
    )
    ordered = pd.Timestamp("2025") + days[::2]
    return pd.DataFrame(healthy(family, (n, 3), rng), columns=list("abc")).assign(
        product=[f"P{k}" for k in product],
        aisle=[f"A{k % 6}" for k in product],
        price=price,
        count=count,
        total=price * count,
        ordered=ordered,
        shipped=ordered + days[1::2],
        tip=with_gaps(rng.gamma(2, 1, n).round(1), 0.6, rng),
    )
