"""One rank of a job that uses each of PyTorch's kinds of parallelism. Its argument is a new file.

scripts/check-shim-with-frameworks starts it. It knows nothing of the shim, and holds each kind to
one process that does all the work.
"""

import copy
import hashlib
import itertools
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.distributed_c10d import SHRINK_ABORT, SHRINK_DEFAULT
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parallel import DistributedDataParallel

RANK = int(os.environ["RANK"])
SIZE = int(os.environ["WORLD_SIZE"])
WIDTH = 64
DEVICE = torch.device("cuda", int(os.environ["RANK_GPU"]))
STORE = dist.FileStore(sys.argv[1])


def say(line: str) -> None:
    if RANK == 0:
        print(line, flush=True)


def transformer(layers: int = 2) -> nn.Sequential:
    torch.manual_seed(0)
    blocks = [
        nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.0, batch_first=True, norm_first=True)
        for _ in range(layers)
    ]
    return nn.Sequential(*blocks).to(DEVICE)


def batch() -> torch.Tensor:
    generator = torch.Generator().manual_seed(1)
    return torch.randn(2 * SIZE, 16, WIDTH, generator=generator).to(DEVICE)


def loss_of(outputs: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    return nn.functional.mse_loss(outputs, inputs.flip(1))


def gradients_of(model: nn.Module, inputs: torch.Tensor) -> list[torch.Tensor]:
    model.zero_grad()
    loss_of(model(inputs), inputs).backward()
    return [parameter.grad for parameter in model.parameters()]


def hash_of(tensors: list[torch.Tensor]) -> str:
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    return hashlib.sha256(flat.view(torch.uint8).cpu().numpy().tobytes()).hexdigest()[:16]


def check_sums_are_exact() -> None:
    """Every order of adding these loses the 1 in some element, so real NCCL fails here."""
    terms = [2.0**100, -(2.0**100), 1.0] + [0.0] * (SIZE - 3)
    data = torch.tensor([order[RANK] for order in itertools.permutations(terms)], device=DEVICE)
    dist.all_reduce(data)
    assert data.tolist() == [1.0] * len(data), data


def check_ddp() -> None:
    for dtype in (torch.float32, torch.bfloat16):
        shares = batch().to(dtype).chunk(SIZE)
        hashes = set()
        for megabytes in (0.02, 0.1, 25):
            model = DistributedDataParallel(transformer().to(dtype), bucket_cap_mb=megabytes)
            # The second step has other buckets than the first.
            hashes |= {hash_of(gradients_of(model, shares[RANK])) for _ in range(2)}
        if dtype == torch.float32:
            each = [gradients_of(transformer(), share) for share in shares]
            # DDP divides before it sums.
            sums = [(torch.stack(parts) * (1 / SIZE)).double().sum(0) for parts in zip(*each)]
            hashes.add(hash_of([total.float() for total in sums]))
        assert len(hashes) == 1, f"{dtype} gradients depend on the buckets, or are wrong: {hashes}"
        say(f"hash of the gradients in {dtype}: {hashes.pop()}")


def check_fsdp() -> None:
    model = transformer()
    for block in model:
        fully_shard(block)
    fully_shard(model)
    sharded = gradients_of(model, batch().chunk(SIZE)[RANK])
    whole = [gradient.full_tensor() for gradient in sharded]
    torch.testing.assert_close(whole, gradients_of(transformer(), batch()))


def check_tensor_parallelism() -> None:
    torch.manual_seed(0)
    hidden = 32 * SIZE
    alone = nn.Sequential(nn.Linear(WIDTH, hidden), nn.GELU(), nn.Linear(hidden, WIDTH)).to(DEVICE)
    mesh = dist.init_device_mesh("cuda", (SIZE,))
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    model = parallelize_module(copy.deepcopy(alone), mesh, plan)
    whole = [gradient.full_tensor() for gradient in gradients_of(model, batch())]
    torch.testing.assert_close(whole, gradients_of(alone, batch()))


def check_pipeline_parallelism() -> None:
    block = transformer(SIZE)[RANK]
    schedule = Schedule1F1B(PipelineStage(block, RANK, SIZE, DEVICE), SIZE, loss_fn=loss_of)
    if RANK == 0:
        schedule.step(batch())
    else:
        schedule.step(target=batch() if RANK == SIZE - 1 else None)
    alone = transformer(SIZE)
    gradients_of(alone, batch())
    torch.testing.assert_close(
        [parameter.grad for parameter in block.parameters()],
        [parameter.grad for parameter in alone[RANK].parameters()],
    )


def check_shrink_group() -> None:
    """The last rank leaves, once with each flag."""
    for size, flag in ((SIZE - 1, SHRINK_DEFAULT), (SIZE - 2, SHRINK_ABORT)):
        torch.cuda.synchronize()
        STORE.add(f"done with {size + 1}", 1)
        while STORE.add(f"done with {size + 1}", 0) <= size:
            os.sched_yield()
        if RANK == size:
            return
        group = dist.shrink_group([size], shrink_flags=flag)
        data = torch.tensor([2.0**RANK], device=DEVICE)
        dist.all_reduce(data, group=group)
        assert (group.size(), data.item()) == (size, 2.0**size - 1), data


def main() -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.cuda.set_device(DEVICE)
    dist.init_process_group("nccl", store=STORE, rank=RANK, world_size=SIZE, device_id=DEVICE)
    for check in (
        check_sums_are_exact,
        check_ddp,
        check_fsdp,
        check_tensor_parallelism,
        check_pipeline_parallelism,
        check_shrink_group,
    ):
        with sdpa_kernel(SDPBackend.MATH):
            check()
        say(f"{check.__name__}: passed")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
