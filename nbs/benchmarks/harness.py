"""What the benchmark notebooks share: the data, the accuracy protocols, the clock and tables."""

import os
import platform
import timeit
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import joblib
import numpy as np
import pandas as pd
from IPython.display import Markdown
from sklearn.metrics import average_precision_score, roc_auc_score

from massnb.internals.types import Array, Floats

__all__ = [
    "accuracy",
    "best_time",
    "clean",
    "contaminated",
    "geometric_mean",
    "load_set",
    "machine",
    "mixed_table",
    "set_names",
    "table",
]

Split = tuple[Floats, Floats, Array]  # rows to fit, rows to score, labels of the scored rows
Scorer = Callable[[Floats, Floats, int], Floats]  # (train, test, seed) -> higher is more normal


def _set_files() -> dict[str, Path]:
    folder = os.environ.get("ADBENCH_DIR")
    paths = Path(folder).glob("*_*.npz") if folder else []
    files = {path.stem.split("_", 1)[1].lower(): path for path in paths}
    if not files:
        raise FileNotFoundError(
            f"Set ADBENCH_DIR (now {folder!r}) to a folder of ADBench's .npz files. "
            "nbs/benchmarks/00_method.ipynb says where to get them."
        )
    return files


def set_names() -> list[str]:
    "The sets in `ADBENCH_DIR`, in lower case and without their numbers: `16_http.npz` is `http`."
    return sorted(_set_files())


def load_set(
    name: str,
    max_rows: int | None = 50_000,  # None keeps every row
    shuffle: bool = True,  # False keeps the file's order, as a stream needs
) -> tuple[Floats, Array]:
    "The rows of one set, and their labels (1 marks an anomaly)."
    files = _set_files()
    if name not in files:
        raise ValueError(f"ADBENCH_DIR has no set {name!r}. It has {', '.join(sorted(files))}.")
    with np.load(files[name]) as file:
        X, y = file["X"], file["y"]
    order = np.random.default_rng(0).permutation(len(X)) if shuffle else np.arange(len(X))
    kept = order[:max_rows]
    return np.ascontiguousarray(X[kept], dtype=np.float64), y[kept].astype(np.int64)


def mixed_table(n_rows: int, seed: int = 0) -> pd.DataFrame:
    "A made-up table: 14 related numbers, three of them skewed and with gaps, 5 texts and a flag."
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 14)) @ (np.eye(14) + 0.3)
    numbers[:, :3] = np.where(rng.random((n_rows, 3)) < 0.05, np.nan, np.exp(numbers[:, :3] / 2))
    frame = pd.DataFrame(numbers).add_prefix("number ")
    for size in (3, 8, 13, 18, 23):
        frame[f"one of {size}"] = rng.choice([f"level {k}" for k in range(size)], n_rows)
    return frame.assign(flag=rng.random(n_rows) < 0.3)


def contaminated(X: Floats, y: Array) -> Split:
    "Fit on all rows, and score all rows."
    return X, X, y


def clean(X: Floats, y: Array) -> Split:
    "Fit on the first half of the normal rows, and score the other half and all anomalies."
    normal = np.flatnonzero(y == 0)
    train = normal[: len(normal) // 2]
    return X[train], np.delete(X, train, axis=0), np.delete(y, train)


def accuracy(
    score: Scorer,
    protocol: Callable[[Floats, Array], Split],  # `contaminated` or `clean`
    names: Iterable[str] | None = None,  # All sets by default
    seeds: Iterable[int] = (0,),
    max_rows: int | None = 50_000,
) -> pd.DataFrame:
    "ROC AUC (`auc`) and average precision (`ap`) of `score` on each set, averaged over seeds."
    seeds, results = list(seeds), {}
    for name in set_names() if names is None else names:
        train, test, labels = protocol(*load_set(name, max_rows))
        runs = (-score(train, test, seed) for seed in seeds)
        results[name] = np.mean(
            [(roc_auc_score(labels, run), average_precision_score(labels, run)) for run in runs],
            axis=0,
        )
    return pd.DataFrame.from_dict(results, "index", columns=["auc", "ap"]).rename_axis("set")


def best_time(
    call: Callable[[], object],
    repeats: int = 3,
    loops: int = 1,  # Calls in each repeat: raise it for calls under a millisecond
    warm_up: bool = True,  # False spares a slow call that compiles nothing its untimed run
) -> float:
    "Seconds that one `call()` takes, in the fastest of `repeats` runs."
    if warm_up:
        call()
    return min(timeit.repeat(call, repeat=repeats, number=loops)) / loops


def machine(*peers: str) -> Markdown:
    "One line naming the hardware and the versions of our stack and of the packages `peers`."
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    flags = " ".join(lines).split()
    vectors = [name for name, flag in [("AVX2", "avx2"), ("AVX-512", "avx512f")] if flag in flags]
    system = ", ".join([platform.system(), *vectors[-1:]])
    packages = dict.fromkeys(["numpy", "numba", "scikit-learn", *peers])
    return Markdown(
        f"Measured on {joblib.cpu_count()} cores of {next(models, platform.machine())} "
        f"({system}), with Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in packages)}."
    )


def table(
    rows: Any,  # A data frame, or what makes one, such as a list of dicts. A named index is shown
    formats: str
    | Mapping[str, str] = "{:.3f}",  # For all floats, or by column: {"ratio": "{:.1f}×"}
) -> Markdown:
    "A small table as Markdown, with numbers aligned right and missing values left blank."
    frame = pd.DataFrame(rows)
    frame = frame.reset_index(drop=not any(frame.index.names))
    by_column, floats = ({}, formats) if isinstance(formats, str) else (formats, "{:.3f}")

    def cell(column: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, bool):
            return "yes" if value else "**no**"
        usual = floats if isinstance(value, float) else "{:,}" if isinstance(value, int) else "{}"
        return by_column.get(column, usual).format(value).replace("|", r"\|")

    lines = [
        map(str, frame.columns),
        ("--:" if dtype.kind in "fiu" else ":--" for dtype in frame.dtypes),
        *(map(cell, row, row.values()) for row in frame.to_dict("records")),
    ]
    return Markdown("\n".join(f"| {' | '.join(line)} |" for line in lines))
