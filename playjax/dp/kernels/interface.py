"""What the passes ask of a kernel.

For each option k, a period is a linear map on functions f of the living states,

    (E_k f)(s) = survival_k(s) · Σ_s' P_k(s' | s) f(s'),

in which the dead, and those who have left, count as zero. A kernel applies E_k, which takes values
back a period, and its transpose, which takes a cohort's mass forward. How it stores a field and
orders the sums is its own affair. Numbers by option are in the blocks of its `options`.
To add a kernel, implement these three classes, and select it in `plan.py`.
"""

import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, Key

from playjax.dp.grid import Cells, Window
from playjax.dp.kernels.xla import fusion_barrier
from playjax.dp.numerics import headroom
from playjax.dp.options import Options
from playjax.dp.traced import TracedModel

Tree = TypeVar("Tree")
Deaths = dict[str, Array]  # the mass that met a fatal edge, by cause


def periods_between_peaks(dtype: Any) -> int:
    """Finding the peak costs a pass. Values seldom fall by 270 powers of ten in 16 periods, as
    they must to underflow in float64. In float32 they need fall by only 34.
    """
    return 16 if jnp.finfo(dtype).bits == 64 else 1


class Field(abc.ABC):
    """A number for each state of a window, in a kernel's layout. It is a pytree for a scan's carry.

    Each method that returns a field uses this one up, so that a kernel can work in place.
    """

    @abc.abstractmethod
    def read(self) -> Float[Array, "..."]: ...

    @abc.abstractmethod
    def write(self, values: Float[Array, "..."], t: Int[Array, ""]) -> "Field": ...

    def snapshot(self, t: Int[Array, ""]) -> Float[Array, "..."]:
        """`read`, for a step that also writes the field."""
        return self.read()

    def unshared(self) -> "Field":
        """The same field, for a second use that had better repeat the arithmetic than store it."""
        return self

    def headroom(self, t: Int[Array, ""]) -> Int[Array, ""]:
        """How many times the field can double and stay under 1; or 0, while it is not tiny."""
        return headroom(jnp.abs(self.read()).max())


class ActionTerms(NamedTuple):
    """The parts of a block besides its moves. Where it is forbidden, its reward is zero."""

    survival: Any
    reward: Any
    allowed: Any
    record: dict[str, Any]


class Period(abc.ABC):
    """What a model's actions do at age `t`, in the states of `window`.

    Attributes:
        terms: For each block, arrays that broadcast over its options and the window.
        forbids: Whether any action may be forbidden somewhere.
        guidance: For an animal that does not choose by its own values, what it chooses.
    """

    guidance: Callable[["Period"], Any] | None = None

    def __init__(
        self,
        window: Window,
        t: Int[Array, ""],
        options: Options,
        terms: list[ActionTerms],
        discount: Float[Array, ""],
        forbids: bool,
    ) -> None:
        self.window, self.t, self.options = window, t, options
        self.terms, self.discount, self.forbids = terms, discount, forbids

    @abc.abstractmethod
    def begin_expectation(self, later: Field, factor: Any = 1) -> Field:
        """Do the work that all actions share, on the field at t + 1 times `factor`."""

    @abc.abstractmethod
    def expect(self, begun: Field) -> list[Array]:
        """E_k f for each option k, from what `begin_expectation` gave."""

    @abc.abstractmethod
    def advance(self, masses: Sequence[Array], scratch: Any) -> tuple[Array, Deaths, Any]:
        """Σ_k E_kᵀ m_k: where the mass that takes each option is a period later.

        The kernel's `scratch` is used up, and comes back for the next period.
        """

    def pull_back(
        self, begun: Sequence[Field], cotangents: Sequence[Sequence[Array]], scratch: Sequence[Any]
    ) -> tuple[list[Array], Callable[[Any], Array], list[Any]]:
        """Reverse mode through `expect`, for fields f that were begun without a factor.

        Only a kernel with unstacked options needs it. JAX differentiates the others.

        Args:
            cotangents: For each field, a c_k for each action.

        Returns:
            Σ_k E_kᵀ c_k for each field; a function of this period under traced parameters,
            whose gradient in them is that of the sum of all ⟨c_k, E_k f⟩; and each field's scratch.
        """
        raise NotImplementedError

    def births(self, begun: Field) -> list[Array | None]:
        """B_k f: the offspring of each option, times f where they are born; `None` without any."""
        return [None] * len(self.terms)

    def newborn(self, masses: Sequence[Array]) -> Array:
        """Σ_k B_kᵀ m_k: the living young of the mass that takes each option."""
        return jnp.zeros((), self.window.grid.dtype)

    @abc.abstractmethod
    def sample(
        self,
        keys: Key[Array, "2"],
        cells: Cells,
        cue: Int[Array, " lives"],
        option: Int[Array, " lives"],
    ) -> Cells:
        """Where each life goes if it survives, which may be past an edge.

        Options are numbered through the blocks.
        """

    # Those below are for unstacked options, which have no cues.

    def split_by_cue(self, field: Array) -> Array:
        """A field's share under each combination of the cues."""
        return field

    def sum_over_cues(self, by_cue: Array) -> Array:
        return by_cue

    def mean_over_cues(self, by_cue: Array) -> Array:
        return by_cue

    def draw_cue(self, key: Key[Array, ""], cells: Cells) -> Int[Array, " lives"]:
        return jnp.zeros(len(cells), jnp.int32)

    def at(self, by_option: Array, cells: Cells, cue: Int[Array, " lives"]) -> Array:
        """A block's array as (options, lives), or with one row if its options are alike."""
        return self.window.at(by_option, cells)[None]

    def row_sums(self, fields: Sequence[Array]) -> list[Array]:
        """Each field's sum along the last axis, which is the longest. That axis is kept."""
        return [field.sum(-1, keepdims=True) for field in fields]

    def any(self, holds: Array) -> Array:
        return holds.any()

    def materialise(self, compute: Callable[[], Tree]) -> Tree:
        """`compute()`, for arrays that are read many times and must round alike in each use."""
        return fusion_barrier(compute, self.t, everywhere=True)

    def cache(self, compute: Callable[[], Tree]) -> Tree:
        """`compute()`, for arrays that are read many times, where that is quicker to store."""
        return fusion_barrier(compute, self.t)

    def largest_reward(self) -> Float[Array, ""]:
        return jnp.stack([jnp.abs(terms.reward).max() for terms in self.terms]).max()


def is_level(weight: Array) -> bool:
    """Whether it is the same all along the last axis, so that it can weight `row_sums`."""
    return weight.shape[-1:] in ((), (1,))


class Kernel(abc.ABC):
    """One way to do a period's arithmetic. It is hashable, and equal kernels share compilations."""

    options: Options

    @abc.abstractmethod
    def field(self, values: Float[Array, "..."]) -> Field: ...

    @abc.abstractmethod
    def periods(self, model: TracedModel, window: Window) -> Callable[[Int[Array, ""]], Period]:
        """The period at each age. Call it before a scan, so that it can do some work only once."""

    @property
    @abc.abstractmethod
    def largest_array(self) -> float:
        """The most numbers that it holds in one array."""

    @property
    @abc.abstractmethod
    def working_numbers(self) -> float:
        """How many numbers a step holds, for estimates of memory."""

    @property
    def work_for_a_state(self) -> float:
        """The time for one state in one step, as a multiple of that in the paper's models."""
        return 1

    @property
    def reaches(self) -> list[tuple[int, int] | None]:
        """For each axis, the most cells that a period can move down and up.

        A pass may then work on a window that is narrower along that axis. `None` forbids it.
        """
        return [None] * (self.options.rank - 2)

    def scan(self, step: Callable[..., Any], carry: Any, by_age: Any = None, **options: Any) -> Any:
        """`lax.scan`, for a pass over ages. Reverse mode keeps only what each step was given."""
        return lax.scan(jax.checkpoint(step, prevent_cse=False), carry, by_age, **options)

    def scratch(self, window: Window) -> Any:
        """Any arrays that `Period.advance` works in, for a scan's carry."""
        return None

    def as_inputs(self, parameters: Tree) -> Tree:
        """The parameters with which to start a pass."""
        return parameters
