__version__ = "0.1.0"

from massnb.svm.one_class import OneClassSVM

__all__ = ["OneClassSVM"]
