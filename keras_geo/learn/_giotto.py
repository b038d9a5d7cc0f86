"""The one place that imports giotto-tda, which is an optional extra."""

from types import ModuleType


def giotto_mapper() -> ModuleType:
    """Returns `gtda.mapper`, or says what to install."""
    try:
        import gtda.mapper
    except ImportError as error:
        raise ImportError(
            f"Mapper needs giotto-tda, which cannot be imported ({error}). Install keras_geo's "
            '`mapper` extra: `pip install ".[mapper]"` in its folder. For NumPy 2, Python 3.13 '
            "or Linux on Arm, follow docs/install.md instead."
        ) from error
    return gtda.mapper
