"""Kernels: the arithmetic of one period, behind one interface.

The array kernel takes any model. `actions` is traced for one level and one cue, and `dp/blocks.py`
maps that trace over them all. Actions of one form make a *block*, whose arrays are (options, cues,
states); `dp/options.py` reduces over those. `dp/rerolling.py` turns the named actions of a Python
loop back into one, by making tables of the literals in which their traces differ.

`stages.py` sorts a block's events into *stages*, which act on different axes and so can be applied
in turn. Within a stage, outcomes with equal sums are merged. `array.py` makes a table of
destinations for each, outside the scan unless it depends on age, and loops over outcomes. Where a
move is the same along an axis, it gathers whole runs of cells, which is several times faster than
single cells. JAX transposes `expect` to get `advance`.

The stencil kernels take a few plain actions with a few outcomes on an even grid, as in the paper's
models. `moves.py` expands each action's events into weighted moves by whole cells, and `halos.py`
finds how far they reach. On a small grid the moves are worked out before the scan, as far as they
do not depend on age.

`stencil.py` is for CPUs. `buffer.py` stores a field with its margin, and `xla.py` steers the
compiler. Change these choices only with a profile in hand:

- Fields are stored with the longest axis last, and without the dead states.
- An event that all actions share is applied once, in the pass that would otherwise be a copy.
- A step writes in place into a buffer that the scan carries. XLA then keeps it on one thread.
  Spread over two, so small a loop ran anywhere from a third faster to twice as slow.
- `fusion_barrier` stops a fusion that would make XLA copy a whole buffer, or repeat a smooth choice
  in each use. `sum_each` does the opposite, and gets several results from one loop.

`gpu_stencil.py` moves as few bytes as it can, and repeats arithmetic to do so. Its program is the
longer, so past 64 moves a GPU takes the CPU's stencil. Change it only with `benchmarks/traffic.py`
in hand:

- A field has no halo and no shared stage. Padding and edges are part of the expression that reads
  it.
- `Field.unshared` gives the value its own copy of the action values. With one user each, XLA fuses
  them and does not store them.
- A field's peak, for rescaling, comes from the kernel that writes it.
- `Period.cache` stores an array only on a CPU, for speed. `Period.materialise` does so everywhere,
  where all uses must round alike.

To add a kernel, implement `Kernel`, `Period` and `Field` of `interface.py`, and select it in
`plan.make_plan`. The `Kernel` must be hashable, and the `Field` a pytree. `gpu_stencil.py` is the
shortest example, and the tests of `array.py` show how to force a kernel and compare it with the
truth.
"""
