"""A posterior's particles after its latest stage, so that the same call resumes after a kill."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from playjax.analysis.fitting.smc import Particles, Sampler
from playjax.io import formats
from playjax.io.files import staged_file
from playjax.io.formats import Header
from playjax.io.resumable import ResumableResults, ResumeError, value_differences

_PARTICLES_CHECKED = 16


class PosteriorCheckpoint(ResumableResults):
    """A NumPy archive of the fields of `Particles`, and a `header` of JSON."""

    format = formats.POSTERIOR_CHECKPOINT
    to_start_again = "delete the checkpoint"

    def read_header(self) -> Header:
        with self.format.reading(self.path), np.load(self.path) as file:
            self.format.check(self.path, header := json.loads(str(file["header"])))
        return header

    def differences(self, stored: Header, header: Header) -> Iterator[str]:
        digests = ("data_digest", "data")  # any setting may change these, so they come last
        for key in sorted(header.keys() - {"playjax_version", "source", "model", *digests}):
            name = {"priors": "prior", "particles": "count of particles"}.get(key, key)
            for difference in value_differences(stored.get(key), header[key], name):
                yield difference.replace("its prior.", "its prior for ")
        if any(stored.get(key) != header[key] for key in digests):
            yield "it was made from other data"

    def read(self, header: Header, sampler: Sampler) -> Particles | None:
        """Some particles are solved again, which shows an edit to the model's code."""
        if not self.resume(header):
            return None
        with self.format.reading(self.path), np.load(self.path) as file:
            stored = [file[name] for name in Particles._fields]
        particles = Particles(*(each if each.ndim else each.item() for each in stored))
        curves = sampler.objective.curves_at(sampler.vectors(particles.normal)[:_PARTICLES_CHECKED])
        if not np.allclose(curves, particles.curves[:_PARTICLES_CHECKED], 1e-6, 1e-6, True):
            raise ResumeError(
                f"The model has changed since {self.path} was written. Restore it to resume, or "
                f"{self.to_start_again} to start again."
            )
        return particles

    def write(self, header: Header, particles: Particles) -> None:
        with staged_file(self.path) as scratch, scratch.open("wb") as file:
            np.savez(file, header=json.dumps(header), **particles._asdict())


def digest_of(arrays: Any) -> str:
    """Of their first few digits, which another machine would round alike."""
    numbers = np.hstack([np.ravel(leaf) for leaf in jax.tree.leaves(arrays)])
    return hashlib.sha256(np.asarray(numbers, np.float32).tobytes()).hexdigest()[:16]
