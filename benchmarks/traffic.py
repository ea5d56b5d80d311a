"""Count the bytes that playjax's compiled programs move on a GPU, and estimate rates from them.

With a GPU it compiles for that card. Without one it compiles for an H100, which needs JAX's CUDA
plug-in and no device. With Python 3.12:

    pip install jax==0.11.2 jax-cuda13-plugin==0.11.2 "nvidia-cuda-nvcc==13.*"

Usage: [JAX_PLATFORMS=cpu] python benchmarks/traffic.py
"""

import collections
import dataclasses
import math
import os
import re
from typing import Any

import jax
from batches import PROGRAMS
from jax.experimental import topologies

SECONDS_TO_LAUNCH, BYTES_A_SECOND = 4e-6, 3e12
# From NVIDIA's data sheet for the SXM card, in the fields of XLA's GpuDeviceInfoProto.
H100 = dict(
    core_count=132,
    fpus_per_core=128,
    clock_rate_ghz=1.98,
    device_memory_size=80 * 10**9,
    memory_bandwidth=3350 * 10**9,
    l2_cache_size=50 * 2**20,
    shared_memory_per_core=228 * 2**10,
    shared_memory_per_block=48 * 2**10,
    shared_memory_per_block_optin=227 * 2**10,
    registers_per_core_limit=2**16,
    registers_per_block_limit=2**16,
    threads_per_warp=32,
    threads_per_block_limit=2**10,
    threads_per_core_limit=2**11,
    block_dim_limit_x=2**31 - 1,
    block_dim_limit_y=2**16 - 1,
    block_dim_limit_z=2**16 - 1,
)
NO_WORK = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier")
PARTIAL_READS = ("slice", "dynamic-slice", "gather")
UPDATE = "dynamic-update-slice"


@dataclasses.dataclass(eq=False)
class Instruction:
    """A line of XLA's optimised program. A bitcast stands for its operand."""

    opcode: str
    bytes: int
    operands: list["Instruction"]
    attributes: str

    def attribute(self, pattern: str) -> str:
        found = re.search(pattern, self.attributes)
        if not found:
            raise ValueError(f"A {self.opcode} is decided on the host, so it cannot be counted.")
        return found[1]


class Program:
    def __init__(self, text: str) -> None:
        self.computations: dict[str, list[Instruction]] = {}
        for entry, name, body in re.findall(r"^(ENTRY )?%(\S+) .*\{\n((?: .*\n)*)\}", text, re.M):
            self.computations["" if entry else name] = read_instructions(body)

    def launches(self, name: str = "") -> collections.Counter[int]:
        """How many kernels move each number of bytes."""
        found = collections.Counter[int]()
        for line in self.computations[name]:
            if line.opcode in ("while", "conditional"):
                turns = int(line.attribute(r'trip_count":\{"n":"(\d+)'))
                inner = self.launches(line.attribute(r"body=%([\w.-]+)"))
                found.update({size: turns * count for size, count in inner.items()})
            elif line.opcode == "call":
                found += self.launches(line.attribute(r"to_apply=%([\w.-]+)"))
            elif line.opcode == "fusion":
                found[bytes_fused(self.computations[line.attribute(r"calls=%([\w.-]+)")])] += 1
            elif line.opcode not in NO_WORK:
                found[line.bytes + sum(operand.bytes for operand in set(line.operands))] += 1
        return found


def read_instructions(body: str) -> list[Instruction]:
    named: dict[str, Instruction] = {}
    for line in body.splitlines():
        name, rest = line.split("%", 1)[1].split(" = ", 1)
        shape, opcode, arguments, attributes = re.split(r" ([a-z-]+)\(([^()]*)\)", rest, maxsplit=1)
        operands = [named[operand] for operand in re.findall(r"%([\w.-]+)", arguments)]
        size = sum(
            max(int(bits or 0) // 8, 1) * math.prod(map(int, re.findall(r"\d+", extents)))
            for bits, extents in re.findall(r"[a-z](\d*)\[(.*?)\]", shape)
        )
        is_view = opcode == "bitcast"
        named[name] = operands[0] if is_view else Instruction(opcode, size, operands, attributes)
    *others, root = named.values()
    return [*dict.fromkeys(line for line in others if line is not root), root]


def bytes_fused(lines: list[Instruction]) -> int:
    """Each input counts once at most, and an array that is updated in place only by the update."""
    reads = collections.Counter[Instruction]()
    for line in lines:
        for place, operand in enumerate(line.operands):
            if place == 0 and line.opcode in PARTIAL_READS:
                reads[operand] += line.bytes
            elif place or line.opcode != UPDATE:
                reads[operand] += operand.bytes
    results = lines[-1].operands if lines[-1].opcode == "tuple" else lines[-1:]
    written = sum((each.operands[1] if each.opcode == UPDATE else each).bytes for each in results)
    return written + sum(min(reads[x], x.bytes) for x in lines if x.opcode == "parameter")


def find_target() -> tuple[Any, dict[str, Any]]:
    """A device, and the compiler's options for it."""
    if jax.default_backend() == "gpu":
        return jax.devices()[0], {}
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    fields += ' cuda_compute_capability { major: 9 } driver_version: "13.0.0"'
    card = f'platform_name: "CUDA" gpu_device_info {{ {fields} runtime_version: "13.0.0" }}'
    topology = topologies.get_topology_desc("", "cuda", target_config=card, topology="1x1x1")
    return topology.devices[0], dict(xla_gpu_autotune_level=0, xla_gpu_enable_triton_gemm=False)


def main() -> None:
    device, options = find_target()
    print(f"{'':28}{'Batch':>6}{'Launches':>10}{'MB a point':>12}{'Estimated points a second':>28}")
    for name, (prepare, batch) in PROGRAMS.items():
        points = jax.ShapeDtypeStruct(
            (batch,), float, sharding=jax.sharding.SingleDeviceSharding(device)
        )
        compiled = jax.jit(jax.vmap(prepare())).lower(points).compile(options)
        launches = Program(compiled.as_text()).launches()
        moved = sum(launches.elements()) / batch
        seconds = sum(max(size / BYTES_A_SECOND, SECONDS_TO_LAUNCH) for size in launches.elements())
        row = f"{batch:6}{launches.total():10,}{moved / 1e6:12,.0f}{batch / seconds:28,.0f}"
        print(f"{name:28}{row}", flush=True)


if __name__ == "__main__":
    os.environ["PLAYJAX_PLATFORM"] = "gpu"
    jax.config.update("jax_enable_x64", True)
    main()
