import keras
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--xla", action="store_true", help="compile with XLA where Keras may choose")


@pytest.fixture(autouse=True)
def _force_xla(request, monkeypatch):
    if request.config.getoption("--xla"):
        monkeypatch.setattr(keras.Model, "_resolve_auto_jit_compile", lambda model: True)
