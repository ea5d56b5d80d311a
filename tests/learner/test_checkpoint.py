import dataclasses
import json
import pickle
import zipfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import playjax as pj
from playjax.errors import InputError
from playjax.learner import checkpoint, trainer
from playjax.learner import train as running
from playjax.learner.checkpoint import NAME
from playjax.learner.configuration import configure
from playjax.learner.history import History
from playjax.learner.update import begin

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[1] / "samples"


class Killed(BaseException):
    pass


@pytest.fixture
def killed(learn, monkeypatch):
    """Leave in a folder what a run leaves that dies during its second stretch."""

    def run(folder, **settings):
        advance = trainer.Trainer.advance

        def dying(self, count):
            if self.done:
                raise Killed
            return advance(self, count)

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(trainer.Trainer, "advance", dying)
            learn(out=folder, **settings)
        return folder / NAME

    return run


def header_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("header.json"))


def rewritten(path, members):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (content | members).items():
            archive.writestr(name, data)


def test_a_killed_run_resumes_to_the_same_result(learn, killed, tmp_path, same_bits, monkeypatch):
    settings = dict(seeds=2, tests=1, schedule="play+normal+replay:40000", collapse=0.02)
    whole = learn(**settings)
    assert header_of(killed(tmp_path, **settings))["rounds"] == trainer.LONGEST_STRETCH
    monkeypatch.setattr(trainer, "begin_each", None)
    resumed = learn(out=tmp_path, **settings)
    monkeypatch.setattr(running, "Trainer", None)
    reopened = learn(out=tmp_path, **settings)
    for result in (resumed, reopened):
        pd.testing.assert_frame_equal(result.curve, whole.curve, check_exact=True)
        assert same_bits(result.learners, whole.learners)
    assert same_bits(pj.load_learner(tmp_path, seed=1), whole.learners[1])
    with pytest.raises(InputError, match=r"no seed 2\. Choose from 0 to 1"):
        pj.load_learner(tmp_path, seed=2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (dict(leak=0.5), "its leak is 0.0, not 0.5"),
        (dict(seed=1), "its seed is 0, not 1"),
        (dict(world={"thorn": 3}), "its world.thorn is 1.2, not 3"),
        (dict(world="pond"), "its world.name is meadow, not pond"),
        (dict(schedule="normal:512"), "its schedule is play"),
    ],
)
def test_a_checkpoint_from_other_settings_is_refused_and_kept(
    learn, killed, tmp_path, change, cause
):
    before = killed(tmp_path).read_bytes()
    with pytest.raises(InputError, match=f"from other settings: {cause}"):
        learn(out=tmp_path, **change)
    assert (tmp_path / NAME).read_bytes() == before


def test_a_damaged_checkpoint_exits_2_and_is_kept(playjax, brief_flags, killed, tmp_path):
    path = killed(tmp_path)
    whole, middle = path.read_bytes(), path.stat().st_size // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 0xFF]) + whole[middle + 1 :]
    for damaged in (b"", whole[:middle], whole[:-10], flipped):
        path.write_bytes(damaged)
        code, out, err = playjax("learn", *brief_flags, "--out", tmp_path)
        assert (code, out) == (2, "") and "truncated, damaged" in err
        assert path.read_bytes() == damaged


def test_the_samples_of_format_1_still_open():
    configuration = configure(SAMPLES / "learning-format-1.toml", {})
    assert configuration.settings["leak"] == 0.25
    path, habitat = SAMPLES / "learning-format-1.npz", configuration.setup.habitat
    like = jax.eval_shape(begin, jax.random.key(0), configuration.setup)._asdict()
    with checkpoint.opened(path) as stored:
        interface = dataclasses.asdict(habitat.interface)
        stored.require_same(
            dict(settings=configuration.settings, interface=interface, behaviour=[])
        )
        assert stored.restore(3, like)["store"].written == 4
        assert History(**stored.header["history"]).rows[-1]["steps"] == 40

    learner = pj.load_learner(path)
    observations = np.random.default_rng(0).random((12, 110))
    actions, memory = jax.vmap(learner.act, (None, 0))(learner.start(), observations)
    assert actions.tolist() == [2, 2, 2, 2, 1, 2, 2, 2, 2, 1, 2, 1]
    np.testing.assert_allclose(memory.context[0], [-0.2276, -0.02872], atol=1e-4)


def test_loading_runs_no_code(killed, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    path = killed(tmp_path)
    np.save(tmp_path / "trap.npy", np.array([Trap()], object))
    rewritten(path, {"0/learner/residue.npy": (tmp_path / "trap.npy").read_bytes()})
    (tmp_path / "pickled").write_bytes(pickle.dumps(Trap()))
    for file in (path, tmp_path / "pickled"):
        with pytest.raises(InputError, match="not a learner's"):
            pj.load_learner(file)
    assert not (tmp_path / "sprung").exists()


def test_a_newer_format_asks_for_an_upgrade(killed, tmp_path):
    path = killed(tmp_path)
    rewritten(path, {"header.json": json.dumps(header_of(path) | {"format": 2})})
    with pytest.raises(InputError, match="Upgrade playjax"):
        pj.load_learner(path)


@pytest.mark.parametrize(
    ("module", "weights"),
    [("E1", "e1/from_senses/bias"), ("E2", "e2/hidden/bias"), ("E3", "e3/encoder/0/bias")],
)
def test_a_nan_loss_names_its_module_and_step(learn, killed, tmp_path, module, weights):
    path, member = killed(tmp_path), f"0/learner/modules/{weights}"
    with np.load(path) as arrays:
        np.save(tmp_path / "nan.npy", np.nan * arrays[member])
    rewritten(path, {f"{member}.npy": (tmp_path / "nan.npy").read_bytes()})
    # It resumes after 8 rounds. The ninth is a simulation, which has no loss.
    with pytest.raises(InputError, match=f"{module}'s loss turned NaN .* step 5,120 of seed 0"):
        learn(out=tmp_path)


def test_a_run_that_diverges_exits_2_and_keeps_its_last_good_state(playjax, brief_flags, tmp_path):
    code, out, err = playjax("learn", *brief_flags, "--set", "rate=1e30", "--out", tmp_path)
    assert (code, out) == (2, "")
    assert (
        "loss turned NaN or infinite at step 512 of seed 0" in err and "last good checkpoint" in err
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(pj.load_learner(tmp_path)))
