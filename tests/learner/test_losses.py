import jax.numpy as jnp
import numpy as np

from playjax.learner.losses import lambda_targets
from playjax.learner.replay_buffer import Transition


def test_lambda_targets_are_the_weighted_sum_of_n_step_returns():
    random, steps, discount, trace = np.random.default_rng(0), 12, 0.9, 0.6
    met, greedy = random.random((2, steps, 3)).astype(np.float32)
    is_terminal, is_last = np.isin(np.arange(steps), [3]), np.isin(np.arange(steps), [3, 7, 11])
    bout = Transition(*[None] * 5, met, is_terminal, is_last, None)
    targets = lambda_targets(bout, jnp.asarray(greedy), discount, trace)
    for start in np.flatnonzero(is_terminal | ~is_last):
        last = start + np.argmax(is_last[start:])
        longest = last - start + is_terminal[last]
        expected = 0
        for n in range(1, longest + 1):
            observed = sum(discount**k * met[start + k] for k in range(n))
            bootstrap = 0 if start + n > last else discount**n * greedy[start + n]
            expected += (
                trace ** (n - 1) * (1 if n == longest else 1 - trace) * (observed + bootstrap)
            )
        np.testing.assert_allclose(targets[start], expected, rtol=1e-5)
