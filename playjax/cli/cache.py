"""JAX's persistent compilation cache. Only the command sets it; the library changes no setting."""

import os
import tempfile
from pathlib import Path


def use_compilation_cache() -> None:
    """Keep compiled programs for the next command, or go without if there is nowhere to write."""
    import jax

    if not os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        try:
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "playjax"
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except (OSError, RuntimeError):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    # By default JAX skips whatever compiles in under a second, and that is most of a run.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
