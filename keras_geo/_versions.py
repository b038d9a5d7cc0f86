"""Refuses library versions that install together but fail later."""

import sys

import keras
import numpy as np
from packaging.version import Version


def check_versions() -> None:
    """Raises where NumPy 1 meets a TensorFlow that crashes on it, or a Keras that cannot save."""
    if Version(np.__version__).major >= 2:
        return
    for library, limit in ((sys.modules.get("tensorflow"), (2, 22)), (keras, (3, 16))):
        if library is not None and Version(library.__version__).release >= limit:
            raise ImportError(
                f"{library.__name__} {library.__version__} fails on NumPy {np.__version__}, "
                'in `fit` or in `save`. Run `pip install "tensorflow<2.22" "keras<3.16"` or, if '
                'nothing needs NumPy 1, `pip install "numpy>=2"`.'
            )
