"""The one place that imports giotto-tda, which is an optional extra."""

from types import ModuleType


def giotto_mapper() -> ModuleType:
    """Returns `gtda.mapper`, or says what to install."""
    try:
        import gtda.mapper
    except ImportError as error:
        raise ImportError(
            f"Mapper needs giotto-tda, which cannot be imported ({error}). Install keras_geo's "
            '`mapper` extra: `pip install ".[mapper]"` in its folder. To keep NumPy 2, use '
            "`pip install --no-deps giotto-tda==0.6.2` and `pip install igraph plotly "
            "ipywidgets` instead; that route is tested up to scikit-learn 1.9."
        ) from error
    return gtda.mapper
