"""An ordinary torch.distributed job, which shows how its NCCL rounds. It knows nothing of the shim.

    torchrun --nproc-per-node 3 examples/torch_distributed.py                    # real NCCL
    eval "$(./narrowcast nccl-shim shim)"
    torchrun --nproc-per-node 3 examples/torch_distributed.py --require-oracle   # the shim

It checks each collective and a training loop, then compares narrow sums and averages with an
oracle on the CPU: the true result, rounded once.
"""

import argparse
import copy
import os
import sys

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

COUNT = 1_000_003


def whole_numbers(rank: int, count: int = COUNT) -> torch.Tensor:
    """Numbers that every order of addition sums alike."""
    return (torch.arange(count, device="cuda") % 1000 + 1000 * rank).float()


def expect_equal(actual: torch.Tensor, expected: torch.Tensor) -> None:
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def check_reductions(rank: int, size: int) -> None:
    total = sum(whole_numbers(other, COUNT * size) for other in range(size))
    data = whole_numbers(rank, COUNT * size)
    share = torch.empty(COUNT, device="cuda")
    dist.reduce_scatter_tensor(share, data)
    expect_equal(share, total.chunk(size)[rank])
    dist.all_reduce(data)
    expect_equal(data, total)

    data = whole_numbers(rank).long()
    dist.reduce(data, dst=0, op=dist.ReduceOp.MAX)
    if rank == 0:
        expect_equal(data, whole_numbers(size - 1).long())

    for factor in (0.5, torch.tensor([0.5], device="cuda")):
        data = whole_numbers(rank, COUNT * size)
        dist.all_reduce(data, op=dist._make_nccl_premul_sum(factor))
        expect_equal(data, total / 2)


def check_movement(rank: int, size: int) -> None:
    gathered = torch.empty(COUNT * size, device="cuda")
    dist.all_gather_into_tensor(gathered, whole_numbers(rank))
    expect_equal(gathered, torch.cat([whole_numbers(other) for other in range(size)]))

    data = whole_numbers(rank)
    dist.broadcast(data, src=size - 1)
    expect_equal(data, whole_numbers(size - 1))

    sent = [whole_numbers(rank * size + other) for other in range(size)]
    expected = torch.cat([whole_numbers(other * size + rank) for other in range(size)])
    dist.all_to_all_single(gathered, torch.cat(sent))
    expect_equal(gathered, expected)
    received = [torch.empty_like(share) for share in sent]
    dist.all_to_all(received, sent)
    expect_equal(torch.cat(received), expected)


def check_send_and_recv(rank: int, size: int) -> None:
    data = torch.empty(COUNT, device="cuda")
    if rank == 0:
        dist.send(whole_numbers(7), dst=size - 1)
    elif rank == size - 1:
        dist.recv(data, src=0)
        expect_equal(data, whole_numbers(7))

    before, after = (rank - 1) % size, (rank + 1) % size
    ring = [
        dist.P2POp(dist.isend, whole_numbers(rank), after),
        dist.P2POp(dist.irecv, data, before),
    ]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    expect_equal(data, whole_numbers(before))


def check_new_group(rank: int, size: int) -> None:
    members = [0, size - 1]
    group = dist.new_group(members)
    if rank in members:
        data = whole_numbers(rank)
        dist.all_reduce(data, group=group)
        expect_equal(data, sum(whole_numbers(member) for member in members))
    dist.barrier()


def check_cuda_graph(rank: int, size: int) -> None:
    data = torch.zeros(COUNT, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(data)
    for turn in range(2):
        data.copy_(whole_numbers(rank + turn))
        graph.replay()
        expect_equal(data, sum(whole_numbers(other + turn) for other in range(size)))


def check_training(rank: int, size: int) -> None:
    """Data-parallel training must follow one process that sees the whole batch."""
    torch.manual_seed(0)
    alone = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.Tanh(), torch.nn.Linear(256, 1))
    together = DistributedDataParallel(copy.deepcopy(alone.cuda()))
    batch = torch.randn(32 * size, 64, device="cuda")
    for model, inputs in ((alone, batch), (together, batch.chunk(size)[rank])):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
        for _ in range(20):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(inputs), inputs[:, :1].sin()).backward()
            optimizer.step()
    torch.testing.assert_close(list(together.parameters()), list(alone.parameters()))


def rounded_once(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """The nearest values of a type, in float64. PyTorch's own cast rounds to float32 first."""
    info = torch.finfo(dtype)
    _, exponent = torch.frexp(values.abs().clamp(min=info.smallest_normal))
    step = torch.ldexp(torch.full_like(values, info.eps), exponent - 1)
    return (values / step).round() * step


def compare_with_oracle(rank: int, size: int, dtype: torch.dtype, op: str) -> tuple[str, int]:
    """Returns a row of the table, and how many elements of this rank differ from the oracle."""
    generator = torch.Generator().manual_seed(1)
    inputs = [torch.randn(COUNT, generator=generator).to(dtype) for _ in range(size)]
    divisor = torch.full([COUNT], size if op == "avg" else 1)
    truth = sum(each.double() for each in inputs) / divisor
    oracle = rounded_once(truth, dtype)

    data = inputs[rank].cuda()
    dist.all_reduce(data, op=dist.ReduceOp.AVG if op == "avg" else dist.ReduceOp.SUM)
    result = data.cpu().double()
    wrong = int((result != oracle).sum())
    error = (result - truth).norm() / (oracle - truth).norm()
    bias = (result - truth).dot(truth) / truth.dot(truth)
    return f"{dtype!s:20} {op} {wrong:10} {wrong / COUNT:7.1%} {error:14.2f}x {bias:+8.2%}", wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--require-oracle", action="store_true", help="fail if any element differs")
    parser.add_argument("--lazy", action="store_true", help="open communicators at their first use")
    options = parser.parse_args()

    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=None if options.lazy else device)
    rank, size = dist.get_rank(), dist.get_world_size()

    def say(line: str) -> None:
        if rank == 0:
            print(line, flush=True)

    for check in (
        check_reductions,
        check_movement,
        check_send_and_recv,
        check_new_group,
        check_cuda_graph,
        check_training,
    ):
        check(rank, size)
        say(f"{check.__name__}: passed")

    say(f"{size} ranks, {COUNT} elements     unlike the oracle  error/oracle's     bias")
    all_wrong = 0
    for dtype in (torch.bfloat16, torch.float8_e4m3fn):
        for op in ("sum", "avg"):
            row, wrong = compare_with_oracle(rank, size, dtype, op)
            say(row)
            all_wrong += wrong
    dist.destroy_process_group()
    if options.require_oracle and all_wrong != 0:
        sys.exit(f"rank {rank}: {all_wrong} elements differ from the oracle")


if __name__ == "__main__":
    main()
