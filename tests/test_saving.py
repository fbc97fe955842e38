"""save and load: the same model comes back, and no file can do harm."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from massnb import (
    Detector,
    MassAD,
    MassFeatures,
    MassForest,
    MassStream,
    MassSVM,
    OneClassSVM,
    load,
    save,
)

# Whole-number arithmetic, so that these rows are the same for ever and on every machine.
X = (np.arange(1, 61)[:, None] ** 2 * [7, 11, 13] % [61, 67, 71]) / 10
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
MIXED = FRAME.assign(id=range(60), kind=["x", "y", None] * 20, c=FRAME.c.where(FRAME.c > 1))[:24]

FITS = {
    "MassAD": (MassAD(5, max_samples=16, random_state=0), FRAME),
    "MassForest": (MassForest(5, random_state=0), X),
    "MassFeatures": (MassFeatures(3, random_state=0), X),
    "MassSVM": (MassSVM(5, nu=0.3, random_state=0), FRAME),
    "MassStream": (MassStream(4, warm_up=20, random_state=0), X),
    "OneClassSVM": (OneClassSVM(nu=0.3), X),
    "OneClassSVM_linear": (OneClassSVM(kernel="linear"), X),
    "OneClassSVM_precomputed": (OneClassSVM(kernel="precomputed"), X @ X.T),
    "OneClassSVM_sparse": (OneClassSVM(kernel="laplacian"), sparse.csr_array(X * (X > 3))),
    "Detector": (Detector(0.1, ignore=["b"], random_state=0), MIXED),
}
VERSION_1 = Path(__file__).parent / "saved" / "v1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.massnb"


def fitted(name):
    model, rows = FITS[name]
    return model.fit(rows)


def answers(model, rows):
    if isinstance(model, MassFeatures):
        features = model.transform(rows)
        return features @ np.arange(features.shape[1])
    return model.decision_function(rows)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


@pytest.mark.parametrize("name", FITS)
def test_the_whole_model_comes_back(name, path):
    model, rows = fitted(name), FITS[name][1]
    save(model, path)
    loaded, first = load(path), members(path)
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    assert np.array_equal(answers(loaded, rows), answers(model, rows))
    save(loaded, path)
    assert members(path) == first


@pytest.mark.parametrize("name", FITS)
def test_version_1_files_keep_opening(name):
    expected = json.loads((VERSION_1 / "decisions.json").read_text())[name]
    model = load(VERSION_1 / f"{name}.massnb")
    assert answers(model, FITS[name][1]) == pytest.approx(expected, abs=1e-5)


def test_a_version_1_detector_still_gives_reasons():
    report = load(VERSION_1 / "Detector.massnb").report(MIXED[:1].assign(a=900.0))
    assert report.reason[0].startswith("a is 900 (usually")


@pytest.mark.parametrize("cut", [0, 100, 250, 1234])
def test_a_stream_resumes_midway(cut, path):
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    rows[1200:1300] += 9
    stream = MassStream(random_state=0)
    before = stream.update(rows[: cut + 1])
    save(stream, path)
    resumed = np.r_[before, load(path).update(rows[cut + 1 :])]
    assert np.array_equal(resumed, MassStream(random_state=0).update(rows), equal_nan=True)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_random_generator_keeps_its_place(make, path):
    model = MassForest(np.int64(3), random_state=make(0)).fit(X)
    save(model, path)
    assert load(path).random_state.random() == model.random_state.random()


def test_what_cannot_be_saved_leaves_the_old_file(path):
    path.write_text("old")
    for model, error, message in [
        (MassForest(), NotFittedError, "not fitted"),
        (make_pipeline(MassForest()).fit(X), TypeError, "got Pipeline"),
        (OneClassSVM(kernel=lambda a, b: a @ b.T).fit(X), TypeError, "precomputed"),
    ]:
        with pytest.raises(error, match=message):
            save(model, path)
    assert path.read_text() == "old"


def test_a_failed_write_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def disk_full(*arguments, **options):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr("massnb.tables.saving.write_array", disk_full)
    with pytest.raises(OSError, match=r"No space left.*model\.massnb"):
        save(fitted("MassForest"), path)
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_truncated_foreign_and_newer_files(path):
    save(fitted("MassForest"), path)
    whole, contents = path.read_bytes(), members(path)
    for data in (b"", whole[: len(whole) // 2], whole[:-1], pickle.dumps(X)):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"not written by massnb\.save, or is cut short"):
            load(path)
    write(path, contents | {"model.json": contents["model.json"].replace(b'on": 1', b'on": 2')})
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        load(path)


def test_a_flipped_bit_is_noticed_or_harmless(path):
    model = fitted("MassForest")
    save(model, path)
    whole, refused = path.read_bytes(), 0
    for position in np.random.default_rng(0).integers(len(whole), size=100):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        try:
            loaded = load(path)
        except ValueError:
            refused += 1
        else:
            assert np.array_equal(loaded.score_samples(X), model.score_samples(X))
    assert refused > 50


def field_names(node, field=None):
    """The field that holds each array member of a file."""
    if isinstance(node, list):
        return {k: v for item in node for k, v in field_names(item, field).items()}
    if not isinstance(node, dict):
        return {}
    if "array" in node:
        return {node["array"]: field}
    return {k: v for name, item in node.items() for k, v in field_names(item, name).items()}


READ_BY_NUMPY_ALONE = {"support_", "offset_", "dual_coef_", "strays_"}
ANY_LENGTH = {"calibration", "rows"}
INDICES = {"column", "first", "owners"}


@pytest.mark.parametrize("name", [n for n in FITS if n != "Detector"])
def test_arrays_that_would_mislead_a_kernel_are_refused(name, path):
    save(fitted(name), path)
    contents = members(path)
    for member, field in field_names(json.loads(contents["model.json"])).items():
        array = np.load(io.BytesIO(contents[member]))
        if field in READ_BY_NUMPY_ALONE or not array.size:
            continue
        forgeries = [array[:0], array[None], array.astype("c16")]
        forgeries += [] if field in ANY_LENGTH else [array[:-1]]
        forgeries += [array + 1000, ~array] if field in INDICES else []
        for forgery in forgeries:
            np.save(buffer := io.BytesIO(), forgery)
            write(path, contents | {member: buffer.getvalue()})
            with pytest.raises(ValueError, match="damaged"):
                load(path)


@pytest.mark.parametrize(
    "forge",
    [
        lambda m: m._replace(relations=m.relations._replace(precision=np.eye(1))),
        lambda m: m._replace(memory=m.memory._replace(rows=m.memory.rows[:, :1])),
        lambda m: m._replace(rulers=m.rulers._replace(context=np.full(9, -1))),
        lambda m: m._replace(forest=fitted("MassForest")),
    ],
)
def test_a_detector_whose_parts_disagree_is_refused(forge, path):
    model = load(VERSION_1 / "Detector.massnb")
    model.folds_ = model.folds_._replace(models=(forge(model.folds_.models[0]),))
    save(model, path)
    with pytest.raises(ValueError, match="do not fit together"):
        load(path)


@pytest.mark.parametrize(
    "forge",
    [
        lambda features: {"strays_": np.r_[features.strays_, 2**62]},
        lambda features: {"strays_": features.strays_[None]},
        lambda features: {"forest_": MassForest(5).fit(X[:, :2])},
        lambda features: {"forest_": MassForest(50).fit(X)},
    ],
)
def test_a_mass_svm_whose_parts_disagree_is_refused(forge, path):
    model = load(VERSION_1 / "MassSVM.massnb")
    vars(model.features_).update(forge(model.features_))
    save(model, path)
    with pytest.raises(ValueError, match="do not fit together"):
        load(path)
