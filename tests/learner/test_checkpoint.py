import json
import pickle
import shutil
import zipfile
from pathlib import Path

import chex
import jax
import numpy as np
import optax
import pandas as pd
import pytest

import playjax as pj
from playjax.errors import InputError
from playjax.learner import checkpoint, train
from playjax.learner.checkpoint import CHECKPOINT_FILE, LearnerCheckpoint, RunState
from playjax.learner.config_reader import configure
from playjax.learner.metrics import History
from playjax.learner.update import init_state
from playjax.learner.worlds.registry import BUILT_IN_WORLDS

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = SAMPLES / "learning-format-1.npz"
# The sample has the meadow's.
WORLD_STATE_NAMES = {
    "pond": "place speed plankton jellyfish headings",
    "yard": "task thorns places sites energy age turn has_grasped is_log is_sound odds has_fallen "
    "luck",
}


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def kill_run(learn):
    """Leave in a folder what a run leaves that dies during its second call of `advance`."""
    advance = train.Trainer.advance

    def dying(self, count):
        if self.rounds_done:
            raise Killed
        return advance(self, count)

    def kill_run(folder, **settings):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
            patch.setattr(train.Trainer, "advance", dying)
            learn(out=folder, **settings)
        return folder / CHECKPOINT_FILE

    return kill_run


@pytest.fixture(scope="module")
def unfinished_bytes(kill_run, tmp_path_factory):
    return kill_run(tmp_path_factory.mktemp("killed")).read_bytes()


@pytest.fixture
def unfinished(unfinished_bytes, tmp_path):
    """The checkpoint of the small run, half way through, in `tmp_path`."""
    (tmp_path / CHECKPOINT_FILE).write_bytes(unfinished_bytes)
    return tmp_path / CHECKPOINT_FILE


def header_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("header.json"))


def rewrite(path, members):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (content | members).items():
            archive.writestr(name, data)


def test_a_killed_run_resumes_to_the_same_result(learn, kill_run, tmp_path, same_bits, monkeypatch):
    settings = dict(seeds=2, tests=1, schedule="play+normal+replay:40000", collapse=0.02)
    whole = learn(**settings)
    assert header_of(kill_run(tmp_path, **settings))["rounds"] == train.MAX_ROUNDS_PER_CALL
    monkeypatch.setattr(train, "init_seeds", None)
    resumed = learn(out=tmp_path, **settings)
    monkeypatch.setattr(train, "Trainer", None)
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
        (dict(schedule="normal:512"), "its schedule is play"),
    ],
)
def test_a_checkpoint_from_other_settings_is_refused_and_kept(
    learn, unfinished, tmp_path, change, cause
):
    before = unfinished.read_bytes()
    with pytest.raises(InputError, match=f"from other settings: {cause}"):
        learn(out=tmp_path, **change)
    assert (tmp_path / CHECKPOINT_FILE).read_bytes() == before


def test_a_checkpoint_from_another_world_is_refused(unfinished):
    with pytest.raises(InputError, match=r"other settings: its world\.name is meadow, not pond"):
        pj.learn(world="pond", out=unfinished.parent)


def test_a_damaged_checkpoint_exits_2_and_is_kept(playjax_learn, unfinished, tmp_path):
    path = unfinished
    whole, middle = path.read_bytes(), path.stat().st_size // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 0xFF]) + whole[middle + 1 :]
    for damaged in (b"", whole[:middle], whole[:-10], flipped):
        path.write_bytes(damaged)
        code, out, err = playjax_learn("--out", tmp_path)
        assert (code, out) == (2, "") and "is damaged" in err
        assert path.read_bytes() == damaged


def test_the_samples_of_format_1_still_open():
    configuration = configure(SAMPLES / "learning-format-1.toml", {})
    assert configuration.settings["leak"] == 0.25
    stored = LearnerCheckpoint(SAMPLE)
    run = stored.load_run(configuration.setup, configuration.seeds)
    assert run.states[0].replay_buffer.written == 4 and run.history.rows[-1]["steps"] == 40

    learner = pj.load_learner(SAMPLE)
    observations = np.random.default_rng(0).random((12, 110))
    actions, memory = jax.vmap(learner.act, (None, 0))(learner.start(), observations)
    assert actions.tolist() == [2, 2, 2, 2, 1, 2, 2, 2, 2, 1, 2, 1]
    np.testing.assert_allclose(memory.context[0], [-0.2276, -0.02872], atol=1e-4)
    with pytest.raises(InputError, match="110 numbers, and was given 3"):
        learner.act(learner.start(), np.zeros(3))


@pytest.mark.parametrize("version", [1, 2])
def test_a_sample_resumes_under_the_call_that_began_it(version, tmp_path):
    """The call leaves out the defaults, which differ between the formats."""
    shutil.copy(SAMPLES / f"learning-format-{version}.npz", tmp_path / CHECKPOINT_FILE)
    settings = dict(width=8, latent=4, context=2, foresight=1, streams=2, bout=10, stored=1)
    settings |= dict(schedule="play+normal:80", seed=3, layouts=2, tests=2, leak=0.25, out=tmp_path)
    before = header_of(tmp_path / CHECKPOINT_FILE)
    result = pj.learn(**settings)
    assert not before["finished"] and result.curve["steps"].tolist() == [0, 40, 80]
    assert result.curve["return"][1] == before["history"]["rows"][1]["return"]
    assert result.settings["recall"] == (version == 2) == (result.settings["aversion"] == 0)
    repeated = pj.learn(SAMPLES / f"learning-format-{version}.toml", out=tmp_path)
    pd.testing.assert_frame_equal(repeated.curve, result.curve)
    with pytest.raises(InputError, match="other settings: its recall"):
        pj.learn(**settings, recall=version == 1)


def sample_state_shapes(world=None):
    sample = configure(SAMPLES / "learning-format-1.toml", {})
    small = {"streams": 2, "stored": 1, "candidates": 0, "marks": 0, "recall": False}
    setup = (configure(small, {"world": world}) if world else sample).setup
    return jax.eval_shape(init_state, jax.random.key(0), setup)


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


@pytest.mark.parametrize("world", BUILT_IN_WORLDS)
def test_new_checkpoints_have_the_members_of_format_1_in_order(world, tmp_path):
    def zeros(leaf):
        return np.zeros(leaf.shape, leaf.dtype)

    expected = []
    for member in members_of(SAMPLE):
        episode, in_state, rest = member.partition("/state/")
        if world == "meadow" or not in_state:
            expected.append(member)
        elif rest == "time.npy":
            expected += [f"{episode}/state/{name}.npy" for name in WORLD_STATE_NAMES[world].split()]
    state = jax.tree.map(zeros, sample_state_shapes(world=world))
    saved = LearnerCheckpoint(tmp_path / CHECKPOINT_FILE)
    saved.save_run({}, RunState({}, 0, False, History([3]), [state]))
    assert members_of(tmp_path / CHECKPOINT_FILE) == expected
    saved.save_run({}, RunState({}, 0, True, History([3]), [state.learner]))
    assert members_of(tmp_path / CHECKPOINT_FILE)[1:] == [
        name for name in expected if "/learner/" in name
    ]


def test_new_headers_have_the_keys_of_format_2_in_order(kill_run, tmp_path):
    new = header_of(kill_run(tmp_path, tests=1, schedule="play:40000"))
    old = header_of(SAMPLES / "learning-format-2.npz")
    assert list(new) == list(old)
    for part in ("settings", "interface", "history"):
        assert list(new[part]) == list(old[part])
    assert list(new["history"]["rows"][0]) == list(old["history"]["rows"][0])
    between_tests = ["imagined_gain", "e1_loss", "e2_loss", "e3_loss", "imagining", "learning"]
    assert list(new["history"]["sums"]) == [*old["history"]["sums"], *between_tests]


def test_the_sample_opens_however_optax_nests_its_state():
    usual = sample_state_shapes()
    nested = optax.chain(optax.identity(), optax.chain(optax.chain(optax.scale_by_adam())))
    optimiser_states = [
        jax.eval_shape(nested.init, optax.tree.get(state, "mu")) for state in usual.optimiser_states
    ]
    other = usual._replace(optimiser_states=tuple(optimiser_states))
    stored = LearnerCheckpoint(SAMPLE)
    one, two = (stored.load_arrays(3, like, {}).optimiser_states for like in (usual, other))
    assert jax.tree.structure(one) != jax.tree.structure(two)
    chex.assert_trees_all_equal(jax.tree.leaves(one), jax.tree.leaves(two))


def test_an_array_without_a_stored_name_is_not_dropped(monkeypatch):
    state = sample_state_shapes()
    monkeypatch.setitem(checkpoint._STORED_NAMES, type(state.replay_buffer), "bouts")
    with pytest.raises(NotImplementedError, match="written has no stored name"):
        checkpoint.leaf_indices(state, {})


def test_the_state_of_a_users_world_keeps_its_own_paths():
    state = sample_state_shapes()
    own = {"b": (np.zeros(1), None), "a": pj.Signals(*np.zeros((3, 1)))}
    real = state.streams.real._replace(world_state=own)
    names = checkpoint.leaf_indices(state._replace(streams=state.streams._replace(real=real)), {})
    paths = [name.partition("real/state/")[2] for name in names if "real/state/" in name]
    assert paths == ["a/met", "a/benefit", "a/damage", "b/0"]


def test_loading_runs_no_code(unfinished, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    path = unfinished
    np.save(tmp_path / "trap.npy", np.array([Trap()], object))
    rewrite(path, {"0/learner/residue.npy": (tmp_path / "trap.npy").read_bytes()})
    (tmp_path / "pickled").write_bytes(pickle.dumps(Trap()))
    for file in (path, tmp_path / "pickled"):
        with pytest.raises(InputError, match="not a learner's"):
            pj.load_learner(file)
    assert not (tmp_path / "sprung").exists()


def test_a_newer_format_asks_for_an_upgrade(unfinished, tmp_path):
    path = unfinished
    rewrite(path, {"header.json": json.dumps(header_of(path) | {"format": 3})})
    with pytest.raises(InputError, match="Upgrade playjax"):
        pj.load_learner(path)


@pytest.mark.parametrize(
    ("module", "weights"),
    [("E1", "e1/from_senses/bias"), ("E2", "e2/hidden/bias"), ("E3", "e3/encoder/0/bias")],
)
def test_a_nan_loss_names_its_module_and_step(learn, unfinished, tmp_path, module, weights):
    path, member = unfinished, f"0/learner/modules/{weights}"
    with np.load(path) as arrays:
        np.save(tmp_path / "nan.npy", np.nan * arrays[member])
    rewrite(path, {f"{member}.npy": (tmp_path / "nan.npy").read_bytes()})
    # It resumes after 8 rounds. The ninth is a simulation, which has no loss.
    with pytest.raises(InputError, match=f"{module}'s loss turned NaN .* step 5,120 of seed 0"):
        learn(out=tmp_path)


def test_a_run_that_diverges_exits_2_and_keeps_its_last_good_state(playjax_learn, tmp_path):
    code, out, err = playjax_learn("--out", tmp_path, rate=1e30)
    assert (code, out) == (2, "")
    assert (
        "loss turned NaN or infinite at step 512 of seed 0" in err and "last good checkpoint" in err
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(pj.load_learner(tmp_path)))
