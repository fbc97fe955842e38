"""save and load: the same model comes back, old files keep opening, and no file can do harm."""

import json
import pickle
import zipfile
from copy import deepcopy
from dataclasses import is_dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
from saved_cases import SAVED, answers, cases, stored
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from massnb import Detector, MassForest, MassStream, OneClassSVM, load, save
from massnb.storage.archive import Record, read_archive, write_archive
from massnb.storage.upgrades import FORMAT_VERSION, upgrade
from massnb.tables.review import TableReview

# The rows of the first files. Whole-number arithmetic makes them the same on every machine.
X = (np.arange(1, 61)[:, None] ** 2 * [7, 11, 13] % [61, 67, 71]) / 10
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
MIXED = FRAME.assign(id=range(60), kind=["x", "y", None] * 20, c=FRAME.c.where(FRAME.c > 1))[:24]
FIRST_ROWS = {
    "MassAD": FRAME,
    "MassSVM": FRAME,
    "Detector": MIXED,
    "OneClassSVM_precomputed": X @ X.T,
    "OneClassSVM_sparse": X * (X > 3),
}
FIRST_DECISIONS = json.loads((SAVED / "v1" / "decisions.json").read_text())
STORED = [path.with_suffix(".massnb") for path in sorted(SAVED.glob("*/*.parquet"))]
NAMES = [path.stem for path in STORED if path.parent.name == f"v{FORMAT_VERSION}"]
ONE_OF_EACH = [
    "detector_table",
    "detector_verdicts",
    "forest_fenced",
    "forest_verdicts",
    "mass_ad_level_3",
    "mass_svm",
    "monitor",
    "stream_keys",
    "svm_linear",
    "svm_precomputed",
    "sparse_svm_rbf",
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.massnb"


@cache
def _fits():
    return {name: (model, rows) for name, model, rows in cases()}


def fitted(name):
    return deepcopy(_fits()[name])


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def plain(file):
    """The plain data of a file, in the current format."""
    version, data = read_archive(file, FORMAT_VERSION)
    upgrade(data, version)
    return data


def records(data):
    """Every record within plain data."""
    if isinstance(data, Record):
        yield data
        yield from records(tuple(data.fields.values()))
    elif isinstance(data, tuple):
        for item in data:
            yield from records(item)


@pytest.fixture
def load_plain(monkeypatch):
    """`load`, given plain data in place of a file: quick enough for thousands of forgeries."""

    def load_plain(data):
        monkeypatch.setattr("massnb.storage.saving.read_archive", lambda *_: (FORMAT_VERSION, data))
        return load("forged")

    return load_plain


def attributes(value):
    """All that an object holds, however deep, in a form that == compares."""
    if hasattr(value, "get_params") or is_dataclass(value):
        return type(value), attributes(vars(value))
    if isinstance(value, TableReview):
        value = value._replace(healthy=None)  # worked out again when it is needed
    if isinstance(value, dict):
        return {name: attributes(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return type(value), [*map(attributes, value)]
    if isinstance(value, np.ndarray):
        return (
            value.dtype.descr,
            value.shape,
            value.tolist() if value.dtype == object else value.tobytes(),
        )
    return value.random() if hasattr(value, "random") else value


@pytest.mark.parametrize("name", NAMES)
def test_the_whole_model_comes_back(name, path):
    model, rows = fitted(name)
    save(model, path)
    loaded, first = load(path), members(path)
    save(loaded, path)
    assert members(path) == first
    assert attributes(loaded) == attributes(model)
    pd.testing.assert_frame_equal(answers(loaded, rows), answers(model, rows), check_exact=True)


def assert_upgraded(found, expected, n_training):
    """Other models used to score a detector's own rows, and rare labels used to add up."""
    assert (found.label == expected.label)[:n_training].mean() >= 0.9
    found, expected = found[n_training:], expected[n_training:]
    assert (found.label == expected.label).mean() >= 0.995
    assert np.isclose(found.score, expected.score, atol=1e-5).mean() >= 0.97
    assert ((found.reason != "") == (found.label < 0)).all()


@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_stored_files_give_their_answers_also_when_saved_again(file, path):
    rows, expected = stored(file)
    save(load(file), path)
    for model in (load(file), load(path)):
        # A stream keeps its own scores until it next regrows its trees, and its alarms after that.
        n_own = len(model.queue_) - model.n_queued_ if isinstance(model, MassStream) else None
        found = answers(model, rows)
        if isinstance(model, Detector) and file.parent.name in ("v1", "v2", "v3"):
            assert_upgraded(found, expected, n_training=model.n_rows_ + model.n_blank_rows_)
            continue
        pd.testing.assert_frame_equal(found[:n_own], expected[:n_own], check_dtype=False, atol=1e-6)
        assert n_own is None or (found.alarm == expected.alarm).mean() > 0.97


def test_the_current_version_has_stored_files():
    assert set(NAMES) == set(_fits())


@pytest.mark.parametrize("name", FIRST_DECISIONS)
def test_the_first_files_keep_opening(name):
    model, rows = load(SAVED / "v1" / f"{name}.massnb"), FIRST_ROWS.get(name, X)
    found = (
        answers(model, rows).features if name == "MassFeatures" else model.decision_function(rows)
    )
    if name == "Detector":  # these are its 24 training rows, which other models used to score
        assert np.mean((found < 0) == np.less(FIRST_DECISIONS[name], 0)) >= 0.9
    else:
        assert list(found) == pytest.approx(FIRST_DECISIONS[name], abs=1e-5)


def test_a_version_1_file_keeps_its_output_type_and_its_generator():
    rows, _ = stored(file := SAVED / "v1" / "mass_ad_level_3.massnb")
    assert isinstance(load(file).transform(rows), pd.DataFrame)
    for kind in (np.random.Generator, np.random.RandomState):
        assert type(load(SAVED / "v1" / f"forest_{kind.__name__}.massnb").random_state) is kind


@pytest.mark.parametrize("cut", [0, 100, 250, 1234])
def test_a_stream_resumes_midway(cut, path):
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    rows[1200:1300] += 9
    stream = MassStream(random_state=0)
    before = stream.update(rows[: cut + 1])
    save(stream, path)
    resumed = np.r_[before, load(path).update(rows[cut + 1 :])]
    assert np.array_equal(resumed, MassStream(random_state=0).update(rows), equal_nan=True)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (MassForest(np.int64(3), contamination=np.float32(0.25)), X),
        (MassStream(np.int64(3), patience=np.int64(30), warm_up=np.int32(20)), X),
        (MassStream(), [{("a", 1): 0.5, None: 2, 7: 1}]),
        (Detector(0.1, ignore=pd.Index(["a", "b", "c", "id"])), MIXED),  # no numbers are left
        (Detector(0.1, ignore={"a"}, use=np.array(["id"])), MIXED),
    ],
)
def test_unusual_parameters_and_keys(model, rows, path):
    save(model.fit(rows), path)
    assert np.array_equal(load(path).score_samples(rows), model.score_samples(rows))


def test_what_cannot_be_saved_leaves_the_old_file(path):
    path.write_text("old")
    broken = MassForest().fit(X)
    broken.offset_ = "high"
    for model, error, message in [
        (MassForest(), NotFittedError, "not fitted"),
        (make_pipeline(MassForest()).fit(X), TypeError, "got Pipeline"),
        (OneClassSVM(kernel=lambda a, b: a @ b.T).fit(X), TypeError, "precomputed"),
        (MassStream().fit([{b"key": 1}]), TypeError, "holds a bytes"),
        (broken, ValueError, "offset must be"),
    ]:
        with pytest.raises(error, match=message):
            save(model, path)
    assert path.read_text() == "old"


def test_a_threshold_set_by_hand_is_saved(path):
    for model in (MassForest().fit(X), OneClassSVM().fit(X)):
        for model.offset_ in (3, np.float32(2.5), np.array([4.0]), -np.inf):
            save(model, path)
            assert np.array_equal(load(path).predict(X), model.predict(X))


def test_a_failed_write_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def disk_full(*arguments, **options):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr("massnb.storage.archive.write_array", disk_full)
    with pytest.raises(OSError, match=r"No space left.*model\.massnb"):
        save(MassForest().fit(X), path)
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_truncated_and_foreign_files(path):
    whole = (SAVED / "v1" / "MassForest.massnb").read_bytes()
    for data in (b"", whole[: len(whole) // 2], whole[:-1], pickle.dumps(X)):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"not written by massnb\.save, or is cut short"):
            load(path)


@pytest.mark.parametrize("version", [FORMAT_VERSION + 1, 0, -1, 1.5, "1", True, None])
def test_unknown_versions_are_refused(version, path):
    write_archive(path, version, plain(SAVED / "v1" / "MassForest.massnb"))
    message = "Upgrade massnb" if version == FORMAT_VERSION + 1 else "no format version"
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_flipped_bit_is_noticed_or_harmless(path):
    model = MassForest(5, random_state=0).fit(X)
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


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_missing_or_unknown_field_is_named(name, load_plain):
    data = plain(min(SAVED.glob(f"*/{name}.massnb")))
    for record in records(data):
        for what, entries in ("field", record.fields), ("parameter", record.parameters or {}):
            for field in list(entries):
                entries["surprise"] = entries.pop(field)
                message = f"lacks the {what} '{field}' and has the unknown {what} 'surprise'"
                with pytest.raises(ValueError, match=message):
                    load_plain(data)
                entries[field] = entries.pop("surprise")


@pytest.mark.parametrize("field", ["offset_", "trees_", "leaf_scores_"])
def test_an_upgrade_hides_no_missing_or_unknown_field(field, path):
    _, data = read_archive(SAVED / "v1" / "MassForest.massnb", FORMAT_VERSION)
    value = data.fields.pop(field)
    for more, message in ({}, f"lacks the field '{field[:-1]}'"), ({field: value, "x": 1}, "'x'"):
        write_archive(path, 1, Record(data.tag, data.fields | more, data.parameters))
        with pytest.raises(ValueError, match=message):
            load(path)


ANY_LENGTH = {
    "Snapshot.calibration",
    "Detector.calibration",
    "StreamMemory.rows",
    "Neighbours.rows",
    "Likeness.corrected",
    "Usual.donors",
    "Rarities.bits",  # read by NumPy, which checks each index
}
INDICES = {"column", "first", "owners", "context", "key", "lesser", "greater", "vectors", "line"}


@pytest.mark.parametrize("name", [*ONE_OF_EACH, "detector_rules"])
def test_arrays_that_would_mislead_compiled_code_are_refused(name, load_plain):
    data, n_forged = plain(SAVED / f"v{FORMAT_VERSION}" / f"{name}.massnb"), 0
    for record in records(data):
        for field, array in record.fields.items():
            if not (isinstance(array, np.ndarray) and array.size and array.dtype != object):
                continue
            forgeries = [array[None], array.astype("c16"), array.tolist(), None]
            forgeries += [] if f"{record.tag}.{field}" in ANY_LENGTH else [array[:-1]]
            forgeries += [array[:0], array[:, :-1]] if array.ndim == 2 else [array[:0]]
            if field in INDICES and array.dtype.kind in "iu":
                forgeries += [array + 1000, array - 1000]
            for record.fields[field] in forgeries:
                with pytest.raises(ValueError, match="damaged: model"):
                    load_plain(data)
                n_forged += 1
            record.fields[field] = array
    assert n_forged > 15
    load_plain(data)


@pytest.mark.parametrize(
    ("name", "tag", "field", "donor"),
    [
        ("detector_table", "Joint", "forest", "Detector"),
        ("detector_table", "Joint", "relations", "Detector"),
        ("detector_table", "Joint", "neighbours", "Detector"),
        ("detector_table", "Panel", "scales", "Detector"),
        ("detector_table", "Detector", "columns", "Detector"),
        ("mass_svm", "MassSVM", "features", "MassSVM"),
        ("mass_svm", "MassFeatures", "forest", "mass_features"),
        ("stream_keys", "Snapshot", "forest", "MassStream"),
        ("svm_linear", "Expansion", "kernel", "svm_rbf"),
        ("svm_rbf", "Expansion", "kernel", "svm_precomputed"),
    ],
)
def test_a_sound_part_of_another_model_is_refused(name, tag, field, donor, load_plain):
    data, other = (plain(SAVED / "v1" / f"{each}.massnb") for each in (name, donor))
    ours, theirs = (next(r for r in records(each) if r.tag == tag) for each in (data, other))
    ours.fields[field] = theirs[field]
    with pytest.raises(ValueError, match=r"damaged: model.* must"):
        load_plain(data)
