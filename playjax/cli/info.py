"""`playjax info`."""

import importlib.metadata
import os
import platform
import re
import subprocess
from typing import Any

from playjax._version import __version__
from playjax.cli import options
from playjax.parallel import cores

_PACKAGES = ("jax", "jaxlib", "equinox", "optax", "numpy")
_FIRST_DRIVER_FOR_CUDA_12 = 525
_FIRST_DRIVER_FOR_CUDA_13, _FIRST_CAPABILITY_FOR_CUDA_13 = 580, 7.5


def info(as_json: bool = options.AS_JSON) -> None:
    """Print versions, devices and precision, and say how to use a GPU that JAX does not."""
    import jax

    versions = {"playjax": __version__, "python": platform.python_version()}
    versions |= {name: importlib.metadata.version(name) for name in _PACKAGES}
    try:
        devices, failure = [device.device_kind for device in jax.devices()], ""
    except (RuntimeError, AssertionError) as error:
        devices, failure = [], f"JAX could not start: {str(error) or 'it found no device'}"
    uses_cpu = set(devices) <= {"cpu"}
    facts: dict[str, Any] = {
        "versions": versions,
        "system": f"{platform.system()} {platform.machine()}",
        "cores": cores(),
        "devices": devices,
        "precision": {"engine": "float64", "learner": "float32"},
        "notices": [text for text in (failure, _gpu_advice() if uses_cpu else "") if text],
    }
    if as_json:
        options.print_json(facts)
        return
    lines = versions | {
        "system": f"{facts['system']}, {facts['cores']} cores",
        "devices": ", ".join(devices) or "none",
        "precision": ", ".join(f"{part} {kind}" for part, kind in facts["precision"].items()),
    }
    print(*(f"{name:<11}{value}" for name, value in lines.items()), sep="\n")
    for notice in facts["notices"]:
        print(f"\nNotice: {notice}")


def _gpu_advice() -> str:
    """For a machine on which JAX uses no accelerator."""
    if not (gpu := re.match(r"(.+), (\d+)[\d.]*", _query_driver("name,driver_version"))):
        return ""
    unused, driver = f"This machine has a GPU, {gpu[1]}, which JAX is not using.", int(gpu[2])
    for name, hiding in (("JAX_PLATFORMS", ["cpu"]), ("CUDA_VISIBLE_DEVICES", ["", "-1"])):
        if os.environ.get(name) in hiding:
            return f"{unused} Unset {name}."
    if platform.system() == "Windows":
        return f"{unused} On Windows, JAX can use one only under WSL 2."
    capability = re.match(r"\d+\.\d+", _query_driver("compute_cap"))  # an old driver cannot say
    is_new_gpu = capability and float(capability[0]) >= _FIRST_CAPABILITY_FOR_CUDA_13
    extra = "cuda13" if is_new_gpu and driver >= _FIRST_DRIVER_FOR_CUDA_13 else "cuda12"
    remedy = f'In the clone, run: pip install ".[{extra}]"'
    if driver < _FIRST_DRIVER_FOR_CUDA_12:
        return f"{unused} Update its driver to {_FIRST_DRIVER_FOR_CUDA_12} or newer. {remedy}"
    return f"{unused} {remedy}"


def _query_driver(fields: str) -> str:
    """A line for each GPU, or nothing if there is no answer."""
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
