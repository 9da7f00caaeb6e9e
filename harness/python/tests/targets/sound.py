"""Right functions and hooks, in each of the forms that a target may take."""

import torch
import torch.distributed as dist
from rings import ring

WORLD = dist.get_world_size()  # The process group is up when the file is imported.


def plain(tensor):
    dist.all_reduce(tensor)


def in_a_ring(tensor):
    ring(tensor.tensor_split(WORLD))


def with_op_and_group(tensor, op, group):
    return dist.all_reduce(tensor, op=op, group=group, async_op=True)


def returns_a_future(tensor, chunks=4, group=None):
    copy = tensor.clone(memory_format=torch.contiguous_format)
    return dist.all_reduce(copy, group=group, async_op=True).get_future()


def returns_a_tensor(tensor):
    parts = [None] * WORLD
    dist.all_gather_object(parts, tensor)
    return torch.stack(parts).sum(0)


def returns_works(tensor):
    return [dist.all_reduce(half, async_op=True) for half in tensor.tensor_split(2)]


class Reducer:
    def __init__(self):
        self.scratch = torch.empty(0)

    def reduce(self, tensor):
        if self.scratch.numel() < tensor.numel() or self.scratch.dtype != tensor.dtype:
            self.scratch = tensor.new_empty(tensor.numel())
        used = self.scratch[: tensor.numel()].copy_(tensor)
        dist.all_reduce(used)
        tensor.data = used.clone()


reducer = Reducer()


def only_f32(tensor, group):
    if tensor.dtype != torch.float32 or group is not dist.group.WORLD:
        raise NotImplementedError("only f32, and only on the default group")
    assert tensor.is_contiguous()
    dist.all_reduce(tensor)


def mean_hook(state, bucket):
    assert isinstance(bucket, dist.GradBucket)
    assert [g.shape for g in bucket.gradients()] == [p.shape for p in bucket.parameters()]
    future = dist.all_reduce(bucket.buffer(), async_op=True).get_future()
    return future.then(lambda done: done.value()[0] / WORLD)


waiting = []


def deferring_hook(process_group, bucket):
    """Reduces nothing until the last bucket has come."""
    future = torch.futures.Future()
    waiting.append((bucket, future))
    while bucket.is_last() and waiting:
        earlier, promised = waiting.pop(0)
        for gradient in earlier.gradients():
            dist.all_reduce(gradient.div_(process_group.size()), group=process_group)
        promised.set_result(earlier.buffer())
    return future


def divides_then_casts_hook(state, bucket):
    buffer = bucket.buffer()
    future = dist.all_reduce((buffer / WORLD).half(), async_op=True).get_future()
    return future.then(lambda done: buffer.copy_(done.value()[0]))
