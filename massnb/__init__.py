"""Find anomalies with mass estimation and the one-class SVM."""

__version__ = "0.1.0"

from .internals.scorer import anomaly_roc_auc
from .mass.base_function import mass_1d
from .mass.estimator import MassForest
from .mass.stream import MassStream
from .mass.subsamples import MassAD
from .series.monitor import Monitor
from .storage.saving import load, save
from .svm.mass_kernel import MassFeatures
from .svm.mass_svm import MassSVM
from .svm.one_class import OneClassSVM
from .tables.blocks import score_dask
from .tables.detector import Detector

__all__ = [
    "Detector",
    "MassAD",
    "MassFeatures",
    "MassForest",
    "MassSVM",
    "MassStream",
    "Monitor",
    "OneClassSVM",
    "anomaly_roc_auc",
    "load",
    "mass_1d",
    "save",
    "score_dask",
]
