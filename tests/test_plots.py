import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM as PeerSVM

from massnb.plots import plot_frontier
from massnb.plots.interactive import sliders

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(200, 2)) * [1, 3]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


class Rule:
    "A detector whose decision function is known exactly."

    def __init__(self, f):
        self.decision_function = f

    def predict(self, rows):
        return np.where(self.decision_function(rows) >= 0, 1, -1)


DISC = Rule(lambda rows: 4 - (rows**2).sum(axis=1))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def looks_normal(ax, *point):
    "Whether the pixel at `point` is blue, as the normal region is."
    ax.figure.canvas.draw()
    across, up = ax.transData.transform(point).astype(int)
    red, _, blue, _ = np.asarray(ax.figure.canvas.buffer_rgba())[-up, across]
    return blue > red


def test_importing_massnb_loads_no_matplotlib():
    code = "import sys, massnb; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_frontier_of_a_disc_is_its_circle():
    ax = plot_frontier(DISC, X)
    bands, _, frontier = ax.collections
    assert len(bands.get_paths()) == 7
    assert np.hypot(*frontier.get_paths()[0].vertices.T) == pytest.approx(2, abs=0.01)


def test_frontier_counts_each_kind_of_error():
    ax = plot_frontier(DISC, [[0, 0], [2, 0], [3, 0]], [[5, 5], [0, 9]], [[1, 1], [4, 4], [6, 0]])
    assert legend(ax)[1:] == [
        "training rows: 1 of 3 flagged",
        "new normal rows: 2 of 2 flagged",
        "outliers: 1 of 3 missed",
    ]
    assert ax.get_ylim()[1] > 9


@pytest.mark.parametrize(
    ("f", "left", "right"),
    [
        (lambda rows: np.where(rows[:, 0] > 0, 0.0, -1.0), False, True),  # zero is normal
        (lambda rows: np.zeros(len(rows)), True, True),
        (lambda rows: -np.ones(len(rows)), False, False),
        (lambda rows: rows[:, 0] * 1e-200, False, True),
        (lambda rows: rows[:, 0] * 1e200, False, True),
        (lambda rows: np.where(rows[:, 0] > 0, 1, -np.inf), False, True),
    ],
)
def test_frontier_shades_what_predict_accepts(f, left, right):
    ax = plot_frontier(Rule(f), [[0, 0]], limits=[(-2, 2), (-2, 2)], resolution=20)
    assert [looks_normal(ax, -1, 1), looks_normal(ax, 1, 1)] == [left, right]


@pytest.mark.parametrize("frame", FRAMES)
def test_frames_label_the_axes_as_text_and_match_by_name(frame):
    a, b = r"cost $\nonsense$", "$ per $"
    rows = frame({a: X[:, 0], b: X[:, 1]})
    model = make_pipeline(StandardScaler(), PeerSVM(nu=0.1)).fit(rows)
    ax = plot_frontier(model, rows, frame({b: [4.0], a: [0.0]}), [[4, 0]], resolution=20)
    ax.figure.canvas.draw()  # raises if a label is read as a formula
    assert (ax.get_xlabel(), ax.get_ylabel()) == (a, b)
    assert ax.lines[1].get_xydata().tolist() == [[0, 4]]
    assert legend(ax)[2:] == ["new normal rows: 0 of 1 flagged", "outliers: 0 of 1 missed"]


@pytest.mark.parametrize("names", [["a", "b"], [0, 1]])
def test_frontier_of_a_pipeline_that_picks_columns(names):
    rows = pd.DataFrame(X, columns=names)
    model = make_pipeline(make_column_transformer((StandardScaler(), names[:1])), PeerSVM())
    ax = plot_frontier(model.fit(rows), rows, resolution=20)
    assert f"{(model.predict(rows) < 0).sum()} of 200" in legend(ax)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.ones((5, 3))}, r"2 column\(s\), but X has shape \(5, 3\)"),
        ({"X": X[:0]}, "one or more rows"),
        ({"X": X, "outliers": [1, 2]}, "outliers has shape"),
        ({"X": [["a", "b"]]}, "only numbers"),
        ({"X": pd.DataFrame(X), "normal": pd.DataFrame(X, columns=["a", "b"])}, "has the columns"),
        ({"X": X, "limits": (0, 1)}, "limits"),
        ({"X": X, "limits": [(0, 1), (1, 1)]}, "limits"),
        ({"X": X, "limits": [(0, 1), (1,)]}, "limits"),
        ({"X": X, "resolution": 10**6}, "resolution"),
    ],
)
def test_frontier_refuses_bad_input_before_drawing(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot_frontier(DISC, **arguments)
    assert plt.get_fignums() == []


def test_frontier_needs_a_fitted_model():
    with pytest.raises(NotFittedError):
        plot_frontier(PeerSVM(), X)


def test_sliders_outside_jupyter_draw_the_defaults_once(monkeypatch):
    drawn = []
    monkeypatch.setattr(plt, "show", lambda: drawn.append("shown"))
    sliders(lambda nu=0.1: drawn.append(nu), nu=[0.01, 0.1])
    assert drawn == [0.1, "shown"]
    with pytest.raises(ValueError, match="nu whose default"):
        sliders(lambda nu=0.1: None, nu=[0.5])
