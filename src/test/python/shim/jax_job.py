"""One rank of a JAX job that knows nothing of the shim. Its argument is a free port on loopback.

scripts/check-shim-with-frameworks starts it.
"""

import itertools
import os
import sys

import jax
import numpy as np


def main() -> None:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    address = f"127.0.0.1:{sys.argv[1]}"
    gpus = [int(os.environ["RANK_GPU"])]
    jax.distributed.initialize(address, size, rank, gpus, coordinator_bind_address=address)
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("ranks",))
    by_rank = jax.sharding.PartitionSpec("ranks")
    psum = jax.shard_map(
        lambda share: jax.lax.psum(share, "ranks"), mesh=mesh, in_specs=by_rank, out_specs=by_rank
    )

    # Every order of adding these loses the 1 in some element, so real NCCL fails here.
    terms = [2.0**100, -(2.0**100), 1.0] + [0.0] * (size - 3)
    column = [order[rank] for order in itertools.permutations(terms)]
    for repeats in (1, 20_000):
        own = np.tile(np.array([column], np.float32), repeats)
        data = jax.make_array_from_process_local_data(jax.NamedSharding(mesh, by_rank), own)
        total = np.asarray(jax.jit(psum)(data).addressable_data(0))
        np.testing.assert_array_equal(total, np.ones_like(own))
    if rank == 0:
        print("psum: passed", flush=True)
    jax.distributed.shutdown()


if __name__ == "__main__":
    main()
