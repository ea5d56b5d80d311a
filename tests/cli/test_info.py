import json

import jax
import pytest

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="JAX has an accelerator")


@pytest.fixture
def install_driver(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    return install


def answering(version, capability):
    """A driver that knows no capability refuses any query that names it."""
    answer = f"echo {capability}" if capability else "exit 2"
    return f'case "$1" in *compute_cap*) {answer};; *) echo "Some Card, {version}";; esac'


def test_without_a_gpu_there_is_no_advice(playjax, install_driver):
    facts = json.loads(playjax("info", "--json")[1])
    assert facts["versions"]["jax"] == jax.__version__
    assert (facts["devices"], facts["notices"]) == (["cpu"], [])
    install_driver("exit 9")
    assert "Notice" not in playjax("info")[1]


@pytest.mark.parametrize(
    "driver, extra",
    [(("580.65.06", 9.0), "cuda13"), (("550.54", 9.0), "cuda12"), (("580.65.06", 7.0), "cuda12")],
)
def test_an_unused_gpu_gets_the_remedy(playjax, install_driver, monkeypatch, driver, extra):
    install_driver(answering(*driver))
    code, out, _ = playjax("info")
    assert code == 0 and "Some Card" in out and f'pip install ".[{extra}]"' in out
    assert "Update its driver" not in out
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    assert "Unset JAX_PLATFORMS" in playjax("info")[1]


def test_a_driver_too_old_for_jax_is_named(playjax, install_driver):
    install_driver(answering("470.256.02", None))
    assert "Update its driver to 525 or newer" in playjax("info")[1]


def test_windows_is_sent_to_wsl(playjax, install_driver, monkeypatch):
    install_driver(answering("580.88", 8.6))
    monkeypatch.setattr("platform.system", lambda: "Windows")
    assert "WSL 2" in playjax("info")[1]
