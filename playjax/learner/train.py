"""`learn`: train, test as it goes, and keep a checkpoint from which to resume."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from playjax.io.files import PathLike, output_folder, require_writable
from playjax.learner import checkpoint
from playjax.learner.configuration import Configuration, configure
from playjax.learner.evaluation import baselines, training_key
from playjax.learner.history import History
from playjax.learner.trainer import LONGEST_STRETCH, Diverged, Trainer
from playjax.learner.training_result import Training, training_from
from playjax.learner.update import begin
from playjax.learner.worlds.checks import behaviour_of
from playjax.learner.worlds.registry import SHIPPED
from playjax.parallel import Progress

_SECONDS_BETWEEN_CHECKPOINTS = 15
_TRAINING_FOR_EACH_SAVING = 20  # so that many seeds' checkpoints take a small share of the time


def learn(
    configuration: Any = None,
    /,
    *,
    out: PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Training:
    """Train a learner, and test it on unseen layouts. It computes in float32.

    Args:
        configuration: A TOML file's path, or a dictionary of the same form.
        out: A folder for the checkpoint. A run that finds its own there resumes from it.
        progress: Whether to show how long is left, on standard error.
        settings: Laid over the configuration, such as `seed=3`, `seeds=10` or `world="pond"`. A
            world may be an object, or a dictionary such as `{"name": "meadow", "slip": 0.2}`.
    """
    folder = output_folder(out)
    with jax.enable_x64(False):
        return train(configure(configuration, settings), folder, progress)


def train(configuration: Configuration, folder: Path | None, shows_progress: bool) -> Training:
    run, habitat = configuration.run, configuration.setup.habitat
    path = folder / checkpoint.NAME if folder else None
    if path:
        require_writable(path)
    is_shipped = type(habitat.world) in SHIPPED.values()
    header: dict[str, Any] = {
        "settings": configuration.settings,
        "interface": checkpoint.to_stored(habitat.interface),
        "behaviour": [] if is_shipped else behaviour_of(habitat),
    }
    history, states, done = History(configuration.seeds), None, 0
    if path and path.exists():
        like = jax.eval_shape(begin, training_key(0), configuration.setup)
        with checkpoint.opened(path) as stored:
            stored.require_same(header)
            header["baselines"] = stored.header["baselines"]
            history = checkpoint.from_stored(History, stored.header["history"])
            done = stored.header["rounds"]
            kept = like.learner if stored.header["finished"] else like
            states = [stored.restore(seed, kept) for seed in configuration.seeds]
        if kept is not like:
            learners = jax.device_put(states)
            return training_from(configuration, header["baselines"], history, learners)
    else:
        header["baselines"] = baselines(habitat, run.test_seed, run.layouts)

    trainer = Trainer(configuration, states, done)
    del states
    with Progress("Learning", shows_progress) as bar:
        _finish(trainer, history, _Saver(path, header, trainer, history), bar)
    learners = [state.learner for state in trainer.each_state()]
    return training_from(configuration, header["baselines"], history, learners)


def _finish(trainer: Trainer, history: History, saver: "_Saver", bar: Progress) -> None:
    schedule, tests = trainer.configuration.schedule, trainer.configuration.run.tests
    total, first = schedule.rounds, None
    if not history.rows:
        history.record(0, trainer.examine())
    for test_at in np.unique(-(-total * np.arange(1, tests + 1) // tests)).tolist():
        while trainer.done < test_at:
            count = min(LONGEST_STRETCH, test_at - trainer.done)
            modes = schedule.modes(trainer.done, count)
            try:
                history.add(trainer.advance(count), modes)
            except Diverged as error:
                raise Diverged(f"{error}{saver.keep_last_good()}") from None
            if trainer.done == test_at:
                history.record(test_at * schedule.steps_in_round, trainer.examine())
            saver.save_if_due()
            first = first or (time.monotonic(), trainer.done)  # once compiling is over
            if trainer.done > first[1]:
                pace = (time.monotonic() - first[0]) / (trainer.done - first[1])
                bar.update(trainer.done / total, pace * (total - trainer.done))


@dataclasses.dataclass
class _Saver:
    path: Path | None
    header: dict[str, Any]
    trainer: Trainer
    history: History
    due: float = 0

    @property
    def is_finished(self) -> bool:
        return self.trainer.done == self.trainer.configuration.schedule.rounds

    def save_if_due(self) -> None:
        if self.path and (self.is_finished or time.monotonic() >= self.due):
            began = time.monotonic()
            self._save(self.path)
            took = time.monotonic() - began
            self.due = began + max(_SECONDS_BETWEEN_CHECKPOINTS, _TRAINING_FOR_EACH_SAVING * took)

    def keep_last_good(self) -> str:
        if not self.path:
            return ""
        self._save(self.path)
        steps = self.trainer.done * self.trainer.configuration.schedule.steps_in_round
        return f" The last good checkpoint, from step {steps:,}, is {self.path}."

    def _save(self, path: Path) -> None:
        """A finished run keeps only its learners, which are a small part of the whole."""
        states = self.trainer.each_state()
        kept = [state.learner if self.is_finished else state for state in states]
        reached = {
            "rounds": self.trainer.done,
            "finished": self.is_finished,
            "history": checkpoint.to_stored(self.history),
        }
        checkpoint.save(
            path, self.header | reached, dict(zip(self.history.seeds, kept, strict=True))
        )
