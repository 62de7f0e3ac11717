import functools
import os
import shutil

import jax
import pytest

from tests import helpers, make_clips, tiny_models


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FRAMESEL_CACHE_DIR", str(tmp_path / "default-cache"))
    assets = str(tmp_path / "assets")  # Where pickled weights are converted to.
    monkeypatch.setenv("HF_ASSETS_CACHE", assets)
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", assets)


@pytest.fixture(scope="session", autouse=True)
def shared_compilations(tmp_path_factory):
    """Lets workers and subprocesses reuse each other's compiled programs."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="module", autouse=True)
def release_compilations():
    """Hundreds of live programs would exhaust the kernel's memory maps."""
    yield
    if helpers.memory_maps() > 20_000:
        jax.clear_caches()


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """family -> the folder of a tiny model with random weights."""

    @functools.cache
    def make(family):
        return str(tiny_models.save(family, tmp_path_factory.mktemp(family)))

    return make


@pytest.fixture(scope="session")
def tiny(checkpoint):
    return checkpoint("siglip")


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("making the test clips needs the ffmpeg program")
    folder = tmp_path_factory.mktemp("clips")
    return folder, make_clips.make_clips(folder, tmp_path_factory.mktemp("scratch"))


@pytest.fixture
def compilations():
    """A list that grows by one with each XLA compilation."""
    seen = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
