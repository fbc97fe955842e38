from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import massnb
from massnb import anomaly_roc_auc
from massnb.internals.estimator import OutlierEstimator

PUBLIC = [getattr(massnb, name) for name in massnb.__all__]
ESTIMATORS = [cls for cls in PUBLIC if isinstance(cls, type) and issubclass(cls, OutlierEstimator)]
AS_GIVEN = SimpleNamespace(score_samples=np.asarray)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_search_over_a_pipeline_picks_the_columns_that_hold_the_anomalies(estimator):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(800, 4)), (np.arange(800) % 50 == 7).astype(int)
    X[y == 1, 2:] = rng.uniform(4, 9, (16, 2)) * rng.choice([-1, 1], (16, 2))
    choices = [{"indices": columns, "axis": 1} for columns in ([0, 1], [2, 3])]
    search = GridSearchCV(
        Pipeline([("pick", FunctionTransformer(np.take)), ("detect", estimator())]),
        {"pick__kw_args": choices},
        scoring=anomaly_roc_auc,
        cv=StratifiedKFold(2),
        error_score="raise",
    )
    if "random_state" in estimator().get_params():
        search.set_params(estimator__detect__random_state=0)
    assert search.fit(X, y).best_index_ == 1 and search.best_score_ > 0.95


@pytest.mark.parametrize("kind", [list, np.bool_, np.float32, pd.Series, pl.Series])
def test_it_counts_the_pairs_in_the_right_order(kind):
    assert anomaly_roc_auc(AS_GIVEN, [-np.inf, 2, 1, 3], kind([1, 1, 0, 0])) == 0.75


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, -1], r"holds \[-1, 1\]"),
        ([1, 2], r"holds \[1, 2\]"),
        (["ok", "fraud"], "fraud"),
        ([1, np.nan], "nan"),
        ([0, 0], "StratifiedKFold"),
        ([1, 1], "StratifiedKFold"),
    ],
)
def test_other_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        anomaly_roc_auc(AS_GIVEN, [0, 1], y)
