import gc
import os
import sys
from pathlib import Path

import jax
import matplotlib
import pytest
from jaxtyping import config, install_import_hook

import playjax as pj

# Check the package's annotations, shapes included, on every call.
install_import_hook("playjax", "type_checker.checked")
# A model's fields are annotated as they are stored. Its constructor reads other forms into those.
pj.Model.__no_type_check__ = True
matplotlib.use("agg")
jax.config.update("jax_numpy_rank_promotion", "raise")

# Compiling is most of the tests' time, and these halve it. The paper's reproduction, the notebooks
# and the wheel run without them.
QUICK_COMPILING = [
    "--xla_backend_optimization_level=1",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
]
if jax.__version_info__ < (0, 11):  # XLA stops at a flag that it no longer knows
    QUICK_COMPILING.append("--xla_cpu_use_fusion_emitters=false")
os.environ["XLA_FLAGS"] = " ".join(QUICK_COMPILING)
jax.config.update("jax_disable_most_optimizations", True)
gc.set_threshold(100_000)  # tracing makes many objects, and few of them are garbage

TESTS = Path(__file__).parent
# One small size for most tests, so that they share compilations.
SMALL = dict(X=30, A=8, T=20, tau=6, x_crit=18, x_start=10, m_f=0.05, m_p=0.004, m_r=0.002)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A package's tests go to one worker, so that they share what it has traced."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.relative_to(TESTS).parts[0]))


@pytest.fixture(scope="session")
def small():
    """A preset at the small size."""
    return lambda name="1", **settings: pj.paper_model(name, **(SMALL | settings))


@pytest.fixture(scope="session")
def small_life(small):
    return pj.run(small("3b"))


@pytest.fixture(scope="session")
def hunter():
    """A run with levels, a cue, categories, an uneven axis, a record and an ending."""
    from truth.hunter import Hunter

    return pj.run(Hunter())


@pytest.fixture(scope="session")
def small_flags():
    return [word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")]


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def unchecked_annotations(monkeypatch):
    """For an argument of the wrong type, which must get playjax's own message, as users do."""
    monkeypatch.setattr(config, "jaxtyping_disable", True)


@pytest.fixture
def compilations():
    """A list that grows by one for each compilation."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(scope="session", autouse=True)
def compiled_programs(tmp_path_factory):
    """All of a run's processes share what they compile."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "compiled"
    folder = Path(os.environ.get("JAX_COMPILATION_CACHE_DIR", folder))
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return folder


@pytest.fixture(autouse=True)
def optimisation_level(request):
    """Unoptimised code compiles three times faster again, and runs several times slower."""
    long_running = any(map(request.node.get_closest_marker, ["optimised", "end_to_end"]))
    jax.config.update("jax_disable_most_optimizations", not long_running)


@pytest.fixture(autouse=True)
def free_memory_maps():
    """Each compiled kernel is a memory map, and XLA crashes when Linux refuses the 65,531st."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 40_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture(scope="session")
def optimised_environment(compiled_programs):
    """For a subprocess: the tests' cache, and none of the user's JAX settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    return kept | {
        "JAX_COMPILATION_CACHE_DIR": str(compiled_programs),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


@pytest.fixture(scope="session")
def child_environment(optimised_environment):
    return optimised_environment | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}


@pytest.fixture
def playjax(monkeypatch, capsys):
    """Run the command in this process, where it shares the tests' compilations."""
    from playjax import cli  # after the import hook is installed

    monkeypatch.setattr(cli.cache, "use_compilation_cache", lambda: None)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["playjax", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call
