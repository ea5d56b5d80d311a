import subprocess
import sys

import pytest


@pytest.mark.end_to_end
def test_a_second_command_compiles_nothing(small_flags, child_environment, tmp_path):
    script = """
import jax, sys
from playjax.cli import main
jax.monitoring.register_event_listener(lambda event, **_: print(event, file=sys.stderr))
main()
"""
    # Without JAX's settings for a cache, the command must set up its own.
    environment = {k: v for k, v in child_environment.items() if "_CACHE_" not in k}
    environment["XDG_CACHE_HOME"] = str(tmp_path)

    def cache_events(*words):
        command = [sys.executable, "-c", script, "run", *words]
        err = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        ).stderr
        return err.count("cache_misses"), err.count("cache_hits")

    misses, _ = cache_events("1", *small_flags)
    assert misses > 0 and any((tmp_path / "playjax").iterdir())
    assert cache_events("2", *small_flags, "--set", "c_p=4") == (0, misses)
