"""What the SVM benchmarks share: their inputs, one timed race, and a check of the answer."""

import time
from typing import Any

import numpy as np
from harness import best_time, geometric_mean, load_set
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from massnb import OneClassSVM
from massnb.internals.types import Floats

FORMATS = {
    "nu": "{:g}",
    "gamma": "{:g}",
    "ratio": "{:.1f}×",
    "one thread": "{:.1f}×",
    "lowest": "{:.1f}×",
    "gap": "{:.5f}",
    "scikit-learn (ms)": "{:,.2f}",
    "LIBLINEAR (ms)": "{:,.2f}",
    "massnb (ms)": "{:,.2f}",
}


def standardised(name: str, n_rows: int | None) -> Floats:
    "Rows of a shuffled set. A name ending in ² adds products of columns, up to 1,500 in all."
    X = StandardScaler().fit_transform(load_set(name.rstrip("²"), n_rows)[0])
    if name.endswith("²"):
        left, right = (index[: 1500 - X.shape[1]] for index in np.triu_indices(X.shape[1]))
        X = StandardScaler().fit_transform(np.c_[X, X[:, left] * X[:, right]])
    return np.ascontiguousarray(X)


def true_gap(model: OneClassSVM, X: Any) -> float:
    "The gap over all rows, from scikit-learn's float64 kernel functions and the fitted weights."
    kernel, weights = model._expansion.kernel, model._expansion.weights
    vectors, step = X[model.support_], 2**19 // len(weights) + 1
    settings = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    with threadpool_limits(1):  # idle BLAS threads would spin through the next timing
        G = np.concatenate(
            [
                pairwise_kernels(
                    X[at : at + step], vectors, kernel.name, filter_params=True, **settings
                )
                @ weights
                for at in range(0, X.shape[0], step)
            ]
        )
    a = np.zeros(len(G))
    a[model.support_] = weights
    return float(G[a > 0].max() - G[a < 1].min())


def race(name: str, X: Any, repeats: int = 3, **parameters: Any) -> dict[str, Any]:
    "Seconds to fit `X` here and in scikit-learn, which runs only once if that takes a second."
    peer, start = svm.OneClassSVM(**parameters), time.perf_counter()
    peer.fit(X)
    theirs = time.perf_counter() - start
    if theirs < 1:
        theirs = min(theirs, best_time(lambda: peer.fit(X), repeats, warm_up=False))
    model = OneClassSVM(**parameters)
    ours = best_time(lambda: model.fit(X), repeats)
    alone = best_time(lambda: OneClassSVM(n_jobs=1, **parameters).fit(X), repeats, warm_up=False)
    return {
        "set": name,
        "rows": X.shape[0],
        "columns": X.shape[1],
        **parameters,
        "scikit-learn (ms)": 1000 * theirs,
        "massnb (ms)": 1000 * ours,
        "ratio": theirs / ours,
        "one thread": theirs / alone,
        "gap": true_gap(model, X),
    }


def overall(work: str, results: list[dict[str, Any]]) -> dict[str, Any]:
    "The geometric mean of the ratios in `results`, and the lowest."
    return {
        "work": work,
        "ratio": geometric_mean(row["ratio"] for row in results),
        "lowest": min(row["ratio"] for row in results),
        "one thread": geometric_mean(row["one thread"] for row in results),
    }
