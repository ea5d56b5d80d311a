"""Keeping the processes of a `jax.distributed` run in step."""

import pickle
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

from playjax.errors import InputError

Result = TypeVar("Result")


def is_first_host() -> bool:
    return jax.process_index() == 0


def from_first_host(work: Callable[[], Result]) -> Result:
    """What `work()` returns or refuses with in the first process, which alone runs it."""
    if jax.process_count() == 1:
        return work()
    message = b""
    if is_first_host():
        try:
            message = pickle.dumps(work())
        except InputError as error:
            message = pickle.dumps(error)
    with jax.enable_x64(True):
        length = int(broadcast_one_to_all(np.int64(len(message))))
        padded = np.frombuffer(message.ljust(length, b"\0"), np.uint8)
        outcome = pickle.loads(np.asarray(broadcast_one_to_all(padded), np.uint8).tobytes())
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
