"""Each test has its own home, project and scripted model, and none of the user's settings."""

import base64
import gc
import os
import signal
from pathlib import Path

import harness
import pytest
from scripted import ScriptedModel

KEPT_VARIABLES = ("PATH", "HARNESS_BINARY", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)

# A shell has its background jobs ignore Ctrl+C, and the tests' own programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def compile_cache(tmp_path_factory):
    """Compiling a package takes seconds, so the tests share the result."""
    cache = Path(os.environ.get("HARNESS_TEST_CACHE") or tmp_path_factory.mktemp("cache"))
    cache.mkdir(parents=True, exist_ok=True)
    return cache


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, compile_cache, model):
    for name in set(os.environ) - set(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    for name in ("user", "home", "project"):
        (tmp_path / name).mkdir()
    (tmp_path / "home/cache").symlink_to(compile_cache)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("API_BASE", model.url)
    monkeypatch.setenv("API_KEY", "key-of-the-environment")
    monkeypatch.setenv("MODEL_NAME", "scripted")
    monkeypatch.chdir(tmp_path / "project")
    yield tmp_path / "project"
    gc.collect()


@pytest.fixture
def agent():
    with harness.Agent() as opened:
        yield opened


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "my cat.png"
    path.write_bytes(base64.b64decode(PIXEL))
    return path
