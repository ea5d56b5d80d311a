"""What stays the same through a stretch of rounds."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from playjax.learner.play_frame import Protocol
from playjax.learner.settings import Anatomy, Learning, Play
from playjax.learner.treatment import Treatment
from playjax.learner.worlds.environment import Habitat


class Setup(NamedTuple):
    """`learns` says which of E1, E2 and E3 may change."""

    habitat: Habitat
    anatomy: Anatomy
    learning: Learning
    play: Play
    treatment: Treatment
    learns: Bool[np.ndarray, "3"]

    @property
    def protocol(self) -> Protocol:
        play = self.play
        return Protocol(play.caregiver, play.patience, play.exit_on_harm, self.treatment.timeout)
