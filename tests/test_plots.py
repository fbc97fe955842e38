import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM as PeerSVM

from massnb import MassAD, MassForest, OneClassSVM
from massnb.plots import plot_cells, plot_decision_curve, plot_frontier, plot_mass_curve
from massnb.plots.interactive import sliders

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(200, 2)) * [1, 3]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")  # a docstring's example may have left one open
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


@pytest.mark.parametrize("model", [MassAD(), MassForest(), OneClassSVM(nu=0.1)])
def test_our_estimators_look_normal_in_the_middle_only(model):
    ax = plot_frontier(model.fit(X), [[9, 20]], limits=[(-10, 10), (-30, 30)], resolution=50)
    assert [looks_normal(ax, 0, 0), looks_normal(ax, 8, -25)] == [True, False]


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot_mass_curve(X[:, 0], ax=ax),
        lambda ax: plot_decision_curve(DISC, X[:, :1], ax=ax),
        lambda ax: plot_frontier(DISC, X, resolution=20, ax=ax),
        lambda ax: plot_cells(MassForest(1).fit(X), X, ax=ax),
    ],
)
def test_a_plot_draws_on_the_given_axes_and_changes_no_setting(draw):
    ax, settings = Figure().subplots(), dict(plt.rcParams)
    assert draw(ax) is ax
    assert ax.has_data() and ax.get_xlabel() and ax.get_ylabel()
    assert plt.get_fignums() == [] and dict(plt.rcParams) == settings


def test_mass_curve_joins_the_published_values_in_order():
    (line,) = plot_mass_curve([0.54, 0.10, 0.90, 0.26, 0.78]).lines
    published = [[0.10, 2.40], [0.26, 3.00], [0.54, 3.35], [0.78, 3.05], [0.90, 2.60]]
    np.testing.assert_allclose(line.get_xydata(), published, atol=0.01)


def test_mass_curves_of_two_levels_share_axes():
    ax = plot_mass_curve(np.arange(20), level=2, ax=plot_mass_curve(np.arange(20)))
    assert legend(ax) == ["level 1", "level 2"]
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx([10, 4.97], abs=0.01)
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


@pytest.mark.parametrize("x", [[3.0], [0.0, 0.0], [1e300, 1e300]])
def test_one_distinct_value_can_be_drawn(x):
    for ax in plot_mass_curve(x), plot_decision_curve(Rule(np.ravel), x):
        assert ax.get_xlim()[0] < x[0] < ax.get_xlim()[1]


def test_the_rug_stays_small_and_keeps_a_lone_value():
    (rug,) = plot_mass_curve(np.r_[np.linspace(0, 1, 20_000), 1.5]).collections
    ticks = [tick[0, 0] for tick in rug.get_segments()]
    assert len(ticks) <= 2001 and ticks[-1] == 1.5


def test_decision_curve_follows_the_model_and_shades_where_it_accepts():
    ax = plot_decision_curve(DISC, X[:, 0], limits=(-3, 3))
    grid, f = ax.lines[0].get_data()
    np.testing.assert_allclose(f, 4 - grid**2)
    (region,) = ax.collections[0].get_paths()
    assert region.get_extents().intervalx == pytest.approx([-2, 2], abs=0.01)
    assert ax.get_xlim() == (-3, 3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_curves_take_a_frame_or_its_column(frame):
    rows = frame({"$": X[:, 0]})
    named, unnamed = OneClassSVM().fit(rows), OneClassSVM().fit(X[:, :1])
    assert plot_mass_curve(rows).get_xlabel() == plot_mass_curve(rows["$"]).get_xlabel() == "$"
    for model, given in (named, rows), (named, rows["$"]), (unnamed, rows["$"]):
        assert plot_decision_curve(model, given).get_xlabel() == "$"


def test_each_cell_is_shaded_by_the_rows_inside_it():
    forest = MassForest(3, max_samples=len(X), max_depth=5, scoring="mass", random_state=0).fit(X)
    ax = plot_cells(forest, tree=2)
    (cells,) = ax.collections
    inside = [cell.contains_points(X).sum() for cell in cells.get_paths()]
    mass = forest.cells(2).mass
    assert cells.get_array().filled(0).tolist() == mass.tolist()
    assert cells.get_array().mask.tolist() == (mass == 0).tolist()
    # A work space puts a cut exactly on each column's extreme row, which may fall either way.
    assert np.abs(inside - mass).sum() <= 4
    area = sum(cell.get_extents().size.prod() for cell in cells.get_paths())
    assert area == pytest.approx(ax.viewLim.size.prod())


def test_cells_take_their_labels_from_the_fit():
    ax = plot_cells(MassForest(1).fit(pd.DataFrame(X, columns=["a", "b"])))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot_mass_curve([1, np.nan]), "NaN"),
        (lambda: plot_mass_curve(X), r"1 column\(s\)"),
        (lambda: plot_mass_curve([1, 2], level=0), "level"),
        (lambda: plot_decision_curve(DISC, [1], limits=(2, 1)), "limits"),
        (lambda: plot_cells(MassForest(1).fit(np.c_[X, X])), "this one has 4"),
        (lambda: plot_cells(MassForest(1).fit(X), tree=1), "tree"),
        (lambda: plot_cells(MassAD().fit(X)), "plot_frontier"),
    ],
)
def test_curves_and_cells_refuse_bad_input_before_drawing(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert plt.get_fignums() == []


def test_sliders_outside_jupyter_draw_the_defaults_once(monkeypatch):
    drawn = []
    monkeypatch.setattr(plt, "show", lambda: drawn.append("shown"))
    sliders(lambda nu=0.1: drawn.append(nu), nu=[0.01, 0.1])
    assert drawn == [0.1, "shown"]
    with pytest.raises(ValueError, match="nu whose default"):
        sliders(lambda nu=0.1: None, nu=[0.5])
