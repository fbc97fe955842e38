"""Find anomalies with mass estimation and the one-class SVM."""

__version__ = "0.1.0"

from .mass.augmented_mass import MassForest
from .mass.base_function import mass_1d
from .mass.stream import MassStream
from .mass.subsamples import MassAD
from .tables.detector import Detector
from massnb.svm.one_class import OneClassSVM

__all__ = [
    "Detector",
    "MassAD",
    "MassForest",
    "MassStream",
    "OneClassSVM",
    "mass_1d",
]
