"""Fast, differentiable models of when and why animals should play.

The public names are those in `__init__.pyi`. As in Scientific Python's SPEC 1, each loads on first
use, so that importing playjax, or asking its command for help, loads no JAX.
"""

import ast
import importlib
from pathlib import Path
from typing import Any

from playjax._version import __version__ as __version__

_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_text("utf-8"))
_MODULE_OF = {name.name: line.module for line in _STUB.body for name in line.names}

__all__ = sorted(_MODULE_OF.keys() - {"__version__"})


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'playjax' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return list(_MODULE_OF)
