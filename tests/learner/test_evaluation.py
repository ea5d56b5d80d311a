import jax.random as jr

from playjax.learner.evaluation import layout_key, training_key


def test_no_test_layout_descends_from_a_training_seed():
    keys = [
        *(training_key(n) for n in range(4)),
        *(layout_key(s, n) for s in range(2) for n in range(2)),
    ]
    assert len({tuple(jr.key_data(key).tolist()) for key in keys}) == len(keys)
