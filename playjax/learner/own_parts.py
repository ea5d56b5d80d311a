"""A user's own E1, E2, E3 and optimiser: holding them, checking them, and knowing them again."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import optax
from jaxtyping import PRNGKeyArray

from playjax.errors import InputError, show_given
from playjax.learner.acting import Modules
from playjax.learner.config import NetworkConfig
from playjax.learner.networks import E1, E2, E3, EVIDENCE_SIZE
from playjax.learner.optimiser import gradient_step
from playjax.learner.worlds.environment import Interface
from playjax.tracing import constant_bytes, fresh_traces
from playjax.user_code import wrap_user_errors

OWN_PARTS = (*Modules._fields, "optimiser")

Builder = Callable[[Interface, NetworkConfig, PRNGKeyArray], Any]


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class OwnParts:
    """`None` stands for playjax's own.

    Attributes:
        identity: It is new for each set of a user's parts, whose code may read anything, so that
            no program that was compiled before an edit is used after it.
    """

    e1: Builder | None = dataclasses.field(default=None, compare=False)
    e2: Builder | None = dataclasses.field(default=None, compare=False)
    e3: Builder | None = dataclasses.field(default=None, compare=False)
    optimiser: optax.GradientTransformation | None = dataclasses.field(default=None, compare=False)
    identity: Any = None

    @property
    def modules(self) -> tuple[str, ...]:
        return tuple(name for name in Modules._fields if getattr(self, name))


class HeldModule(eqx.Module):
    """A module with leaves that are not arrays, such as `eqx.nn.MLP`'s activation.

    Those are kept apart, so that `jit`, `scan` and `vmap` take the learner as it is.
    """

    arrays: Any
    rest: Any = eqx.field(static=True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("arrays", "rest"):
            raise AttributeError(name)
        return getattr(eqx.combine(self.arrays, self.rest), name)


def read_own_parts(given: Mapping[str, Any]) -> OwnParts:
    given = {name: part for name, part in given.items() if part is not None}
    for name, part in given.items():
        if name == "optimiser" and not (hasattr(part, "init") and hasattr(part, "update")):
            raise InputError(
                f"optimiser is {show_given(part)}. In Python, give an Optax transformation, such "
                "as optax.adam(1e-3)."
            )
        if name != "optimiser" and (not callable(part) or isinstance(part, eqx.Module)):
            raise InputError(
                f"{name} is a {type(part).__name__}. In Python, give a class or a function that "
                "builds the module from (interface, config, key)."
            )
    if own := given.get("optimiser"):  # a wrapper such as MultiSteps only has their methods
        given["optimiser"] = optax.GradientTransformation(own.init, own.update)
    return OwnParts(**given, identity=object() if given else None)


def build_modules(
    key: PRNGKeyArray, interface: Interface, config: NetworkConfig, parts: OwnParts
) -> Modules:
    def build(name: str, usual: Builder, key: PRNGKeyArray) -> Any:
        if (builder := getattr(parts, name)) is None:
            return usual(interface, config, key)
        with wrap_user_errors(f"Building {name} from (interface, config, key)"):
            module = builder(interface, config, key)
        arrays, rest = eqx.partition(module, eqx.is_array)
        leaves = jax.tree.leaves(arrays)
        if not leaves or any(leaf.dtype != jnp.float32 for leaf in leaves):
            raise InputError(
                f"{name} must be an Equinox module whose arrays are all float32, since all of them "
                "are trained. Keep whole numbers in tuples."
            )
        return HeldModule(arrays, rest) if jax.tree.leaves(rest) else module

    return Modules(*map(build, Modules._fields, (E1, E2, E3), jr.split(key, 3)))


def check_own_parts(
    build: Callable[[], Modules], interface: Interface, config: NetworkConfig, parts: OwnParts
) -> str:
    """Raise unless every method gives the right shapes. Returns a digest of what they compute."""

    def every_method() -> Any:
        modules = build()
        results = [modules, _call_methods(modules, interface, config)]
        for module in modules if parts.optimiser else ():
            with wrap_user_errors("The optimiser"):
                state = module and parts.optimiser.init(module)  # type: ignore[union-attr]
                results.append(gradient_step(parts.optimiser, module, state, module, None))
        return results

    with fresh_traces():
        traced = jax.jit(every_method).trace()
    constants = b"".join(constant_bytes(traced.jaxpr))
    return hashlib.sha256(traced.lower().as_text().encode() + constants).hexdigest()[:16]


def _call_methods(modules: Modules, interface: Interface, config: NetworkConfig) -> list[Any]:
    results: list[Any] = []

    def call(name: str, method: str, *arguments: Any) -> Any:
        if not hasattr(module := getattr(modules, name), method):
            remedy = "Set recall=False, or add it" if method == "recall" else "Add it"
            raise InputError(f"{name} has no method {method}. {remedy}; see docs/extending.md.")
        with wrap_user_errors(f"{name}.{method}"):
            results.append(getattr(module, method)(*arguments))
        return results[-1]

    def require(subject: str, found: Any, *shape: int) -> None:
        if (getattr(found, "shape", None), getattr(found, "dtype", None)) != (shape, jnp.float32):
            gives = f"{found.dtype}{list(found.shape)}" if eqx.is_array(found) else "no array"
            raise InputError(f"{subject} gives {gives}. Make it give float32{list(shape)}.")

    if modules.e2 is None:  # a baseline's are playjax's own
        return results
    size, kinds, action = interface.observation_size, len(interface.kinds), jnp.int32(0)
    observation, context, latent = map(jnp.zeros, (size, config.context, config.latent))
    embedding, plan = call("e1", "embed", observation, action), jnp.zeros(config.foresight, int)
    wanted: list[Any] = [
        ("e1", "update_context", (context, embedding), context.shape),
        ("e1", "predict", (context, observation, plan), (config.foresight, size)),
        *[("e1", "recall", (context,), (size,))] * config.recall,
        ("e3", "encode", (observation, context), latent.shape),
        ("e3", "psi", (latent, jnp.zeros(kinds)), (interface.num_actions, kinds)),
    ]
    if config.has_gate(interface):
        wanted.append(("e3", "commit_logit", (latent, action, jnp.zeros(EVIDENCE_SIZE)), ()))
    for name, method, arguments, shape in wanted:
        require(f"{name}.{method}", call(name, method, *arguments), *shape)
    members = call("e2", "member_predictions", latent, action)
    is_list = isinstance(members, list) and all(isinstance(each, tuple) for each in members)
    if not is_list or {len(each) for each in members} != {3}:
        raise InputError("e2.member_predictions must give a list of (latent, met, termination).")
    for member in members:
        shapes = {"latent": latent.shape, "met": (kinds,), "termination": ()}
        for (part, shape), found in zip(shapes.items(), member, strict=True):
            require(f"For {part}, e2.member_predictions", found, *shape)
    return results
