"""The pictures of scores, alarms and reasons, and Detector in the other plots."""

from types import SimpleNamespace

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from massnb import Detector, MassAD, MassForest, MassStream, OneClassSVM
from massnb.plots import (
    plot_decision_curve,
    plot_frontier,
    plot_reasons,
    plot_scores,
    plot_timeline,
)

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(400, 2))
COST, WHEN = r"cost $\nonsense$", r"$\when$"
TIMES = pd.date_range("2025-03-03", periods=400, freq="h")
TABLE = pd.DataFrame({WHEN: TIMES, COST: X[:, 0], "size": X[:, 1]})
TABLE.loc[7, COST] = 1e30
KINDS = {
    "pandas": lambda table: table,
    "nullable": lambda table: table.astype(dict.fromkeys(table.select_dtypes(float), "Float64")),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "structured": lambda table: np.asarray(table.to_records(index=False)),
}
AT_ZERO = SimpleNamespace(offset_=0.0)


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")  # a docstring's example may have left one open
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def detector():
    return Detector(random_state=0).fit(TABLE)


def legend(ax):
    ax.figure.canvas.draw()  # raises if a name is read as a formula
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    "model",
    [
        MassAD(),
        MassForest(),
        MassStream(),
        OneClassSVM(nu=0.1),
        Detector(),
        make_pipeline(StandardScaler(), OneClassSVM(nu=0.1)),
    ],
)
def test_the_alarms_drawn_are_those_of_predict(model):
    rows = np.r_[X, [[9, 9]]]
    flagged = np.flatnonzero(model.fit(X).predict(rows) < 0)
    normal, alarms = (bars.get_data() for bars in plot_scores(model, rows).patches)
    assert [normal.values.sum(), alarms.values.sum()] == [401 - len(flagged), len(flagged)]
    assert alarms.edges[-1] == normal.edges[0] == pytest.approx(getattr(model, "offset_", 0))
    assert plot_timeline(model, rows).lines[1].get_xdata().tolist() == flagged.tolist()


@pytest.mark.parametrize("wild", [-1e300, -np.inf, 1e300])
def test_a_wild_score_is_counted_without_stretching_the_view(wild):
    scores = np.r_[X[:, 0] + 2, wild, np.nan]
    histogram, timeline = (plot(AT_ZERO, scores=scores) for plot in (plot_scores, plot_timeline))
    assert np.ptp(histogram.get_xlim()) < 20 and np.ptp(timeline.get_ylim()) < 20
    counts = [f"{np.sum(scores >= 0)} normal", f"{np.sum(scores < 0)} flagged", "threshold"]
    assert legend(histogram) == legend(timeline) == [*counts, f"1 off the scale, as far as {wild}"]


@pytest.mark.parametrize("scores", [[0.0], [0.0, 0.0], [-3.0], [5.0, 5.0]])
def test_one_distinct_score_can_be_drawn(scores):
    ax = plot_scores(AT_ZERO, scores=scores)
    assert sum(bars.get_data().values.sum() for bars in ax.patches) == len(scores)
    assert ax.get_xlim()[0] < scores[0] < ax.get_xlim()[1]


def test_a_stream_is_drawn_by_its_past_p_values():
    stream = MassStream(random_state=0)
    scores = stream.update(X)
    ax = plot_timeline(stream, time=TIMES, scores=scores)
    assert ax.get_yscale() == "log"
    assert ax.lines[0].get_ydata() == pytest.approx(scores[scores >= stream.offset_])


def test_a_long_timeline_is_thinned_and_keeps_its_lone_rows():
    scores = np.random.default_rng(0).uniform(1, 2, 10**6)
    scores[[123, 456_789]] = 0.1, -1
    normal, alarms, *_ = plot_timeline(AT_ZERO, scores=scores).lines
    assert len(normal.get_xdata()) < 250_000 and 123 in normal.get_xdata()
    assert alarms.get_xydata().tolist() == [[456_789, -1]]


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_kind_of_table_is_drawn_with_its_names_as_text(detector, kind):
    timeline, reasons = (
        plot_timeline(detector, kind(TABLE), WHEN),
        plot_reasons(detector, kind(TABLE)),
    )
    flagged = f"{detector.report(TABLE).anomaly.sum()} flagged"
    assert legend(timeline)[1] == legend(plot_scores(detector, kind(TABLE)))[1] == flagged
    assert timeline.get_xlabel() == WHEN and TIMES[7] in timeline.lines[1].get_xdata()
    reasons.figure.canvas.draw()
    names = [label.get_text() for label in reasons.get_yticklabels()]
    assert names == [COST, "size", WHEN]
    assert [bar.get_width() for bar in reasons.patches] == [*detector.explain(TABLE).loc[7, names]]
    p_value = detector.report(TABLE).p_value[7]
    assert reasons.get_title("left").startswith(f"Row 7, p = {p_value:.2g}: {COST} is 1e+30")


@pytest.mark.parametrize(
    "times",
    [
        TIMES.astype(str),
        TIMES.to_pydatetime().tolist(),
        TIMES.tz_localize("Asia/Tokyo"),
        pd.Series(TIMES.tz_localize("Asia/Tokyo")),
        pl.Series(TIMES.tz_localize("Asia/Tokyo")),
    ],
)
def test_times_show_the_local_clock(times):
    drawn = plot_timeline(AT_ZERO, time=times, scores=np.ones(400)).lines[0].get_xdata()
    assert np.array_equal(drawn, TIMES)


def test_reasons_of_a_plain_array_and_of_a_normal_row(detector):
    ax = plot_reasons(Detector(ignore=0).fit(np.c_[X, X[::-1]]), [[0, 0, 9, 0]], max_columns=2)
    assert next(label.get_text() for label in ax.get_yticklabels()) == "2" and len(ax.patches) == 2
    title = plot_reasons(detector, TABLE.loc[[20]]).get_title("left")
    assert title.startswith("Row 20,") and title.endswith("not flagged")


@pytest.mark.parametrize("plot", [plot_scores, plot_timeline, plot_reasons])
def test_a_plot_draws_on_the_given_axes_and_changes_no_setting(detector, plot):
    ax, settings = Figure().subplots(), dict(plt.rcParams)
    assert plot(detector, TABLE, ax=ax) is ax
    assert ax.has_data() and ax.get_xlabel() and ax.get_ylabel()
    assert plt.get_fignums() == [] and dict(plt.rcParams) == settings
    with pytest.raises(NotFittedError):
        plot(Detector(), TABLE)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model: plot_scores(model, TABLE[:0]), "nothing to draw"),
        (lambda model: plot_scores(model), "either X or scores"),
        (lambda model: plot_scores(make_pipeline(model), scores=[1]), "last step"),
        (lambda model: plot_reasons(model, TABLE[:0]), "nothing to draw"),
        (lambda model: plot_reasons(MassForest(), X), "gives no reasons"),
        (lambda model: plot_timeline(model, TABLE, "wen"), r"time lists \['wen'\]"),
        (lambda model: plot_timeline(model, TABLE, [1, 2]), "2 values, but there are 400"),
        (lambda model: plot_timeline(model, TABLE, ["01/02/2025"] * 400), "01/02/2025"),
    ],
)
def test_bad_input_is_refused_before_drawing(detector, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(detector)
    assert plt.get_fignums() == []


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_detector_has_a_frontier_and_a_curve_despite_gaps(kind):
    table = pd.DataFrame(X, columns=["a", "b"])
    table.loc[3], table.loc[4, "a"] = np.nan, np.nan
    rows, column = kind(table), kind(table[["a"]])
    model = Detector(0.05, random_state=0).fit(rows)
    ax = plot_frontier(model, rows, outliers=[[9, 0]], resolution=20)
    assert legend(ax)[1:] == [
        f"training rows: {np.sum(model.predict(rows) < 0)} of 400 flagged",
        "outliers: 0 of 1 missed",
    ]
    ax = plot_decision_curve(model.fit(column), column, limits=(-9, 9), resolution=3)
    assert np.sign(ax.lines[0].get_ydata()).tolist() == [-1, 1, -1] and ax.get_xlabel() == "a"
