"""The checker that the tests put on every function of the package."""

import threading

from beartype import BeartypeConf, beartype

_decorate, _decorating = beartype(conf=BeartypeConf(is_pep484_tower=True)), threading.RLock()


def checked(function):
    """Beartype swaps the process's handler of warnings while it decorates, and worker threads
    define nested functions. If two overlapped, all later warnings could be lost."""
    with _decorating:
        return _decorate(function)
