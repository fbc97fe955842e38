"""Settings of Python, numba, joblib and scikit-learn that users have, and that we must follow."""

import _thread
import os
import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from scipy import sparse
from threadpoolctl import threadpool_limits

import massnb
from massnb import Detector, MassFeatures, MassForest, MassStream, OneClassSVM
from massnb.internals.threads import run_chunks, thread_count
from massnb.mass.fences import fit_fences, sort_columns, standardise

G = np.random.default_rng(0).normal(size=(500, 3))
PACKAGE = Path(massnb.__file__).parent
SMALL_FITS = """
import numpy as np, massnb
X = np.random.default_rng(0).normal(size=(24, 6)) ** 3
gappy = np.where(X > 2, np.nan, X)
scores = [massnb.MassForest(2, random_state=0).fit(gappy).score_samples(gappy)]
for kernel in "rbf", "laplacian", "poly", "sigmoid":
    scores.append(massnb.OneClassSVM(kernel=kernel, gamma=0.01, tol=1e-9).fit(X).score_samples(X))
"""


def python(code, cwd, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_plain_python_gives_the_compiled_answers(tmp_path):
    here = {}
    exec(SMALL_FITS, here)
    settings = {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(PACKAGE.parent)}
    python(SMALL_FITS + "np.save('scores', scores)", tmp_path, **settings)
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), here["scores"], atol=1e-6)


def test_the_package_works_from_a_zip(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "library.zip", "w") as file:
        for source in PACKAGE.rglob("*.py"):
            file.write(source, source.relative_to(PACKAGE.parent))
    code = "import massnb; massnb.MassAD(2).fit([[1], [2]]); print(massnb.__file__)"
    where = python(code, tmp_path, PYTHONPATH=str(archive), XDG_CACHE_HOME=str(tmp_path))
    assert where.startswith(str(archive))


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path):
    (tmp_path / "loop.py").write_text(
        "from massnb.internals.compile import compiled\n@compiled()\ndef double(x): return 2 * x"
    )
    code = "from loop import double; print(double(2), len(double.stats.cache_hits))"
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(PACKAGE.parent)}
    assert python(code, tmp_path, **settings) == "4 0"
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert [python(code, tmp_path, **settings) for _ in range(2)] == ["4 0", "4 1"]
    shutil.move(index, tmp_path)
    index.mkdir()  # now it can be neither read nor written, even by root
    assert python(code, tmp_path, **settings) == "4 0"


@pytest.fixture
def ctrl_c():
    """Python's usual handler, which a background shell leaves out."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_the_chunks(ctrl_c):
    started = []

    def work(rows):
        started.append(rows)
        if rows.start == 3:
            _thread.interrupt_main()
        threading.Event().wait(0.005)

    with pytest.raises(KeyboardInterrupt):
        run_chunks(work, 1000, 1, -1)
    assert len(started) < 500


def test_ctrl_c_within_compiled_code_is_a_keyboard_interrupt(ctrl_c):
    X = np.tile(G, (1000, 1))
    fences = fit_fences(sort_columns(X))
    standardise(X, fences)

    def work(rows):
        threading.Timer(0.001, _thread.interrupt_main).start()
        while True:
            standardise(X, fences)

    for _ in range(20):
        with pytest.raises(KeyboardInterrupt):
            run_chunks(work, 1, 1, 1)


def test_no_progress_bar_without_a_console(monkeypatch):
    rows = np.tile(G, (60, 1))
    expected = Detector(random_state=0).fit(G).predict(rows)
    monkeypatch.setattr(sys, "stderr", None)
    assert np.array_equal(Detector(random_state=0).fit(G).predict(rows), expected)
    assert OneClassSVM(verbose=True).fit(G).fit_status_ == 0


def test_thread_limits_are_followed(monkeypatch):
    monkeypatch.setattr("massnb.internals.threads._core_count", lambda: 8)
    with threadpool_limits(6):
        assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, 7, 99)] == [1, 6, 5, 7, 8]
        with joblib.parallel_config(n_jobs=3):
            assert [thread_count(n_jobs) for n_jobs in (None, -1, 7)] == [3, 3, 7]


def test_workers_keep_to_their_share_of_the_cores():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(thread_count)(-1)]) == [1]


@pytest.mark.parametrize("make", [MassForest, MassStream])
def test_numpys_global_seed_counts_when_there_is_no_other(make):
    def scores(seed):
        np.random.seed(seed)  # noqa: NPY002
        return make().fit(G).score_samples(G).tolist()

    assert scores(0) == scores(0) != scores(1)


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
@pytest.mark.parametrize(
    ("interface", "kind"), [("sparray", sparse.csr_array), ("spmatrix", sparse.csr_matrix)]
)
def test_sparse_results_follow_scikit_learns_setting(interface, kind):
    svm = OneClassSVM(kernel="linear").fit(sparse.csr_array(G))
    with sklearn.config_context(sparse_interface=interface):
        results = MassFeatures(2).fit_transform(G), svm.support_vectors_, svm.dual_coef_, svm.coef_
    assert {type(result) for result in results} == {kind}
