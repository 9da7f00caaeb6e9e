"""Functions and hooks that each have one mistake."""

import ctypes
import os
import subprocess
import time

import torch
import torch.distributed as dist
from rings import ring


def loses_the_tail(tensor):
    world = dist.get_world_size()
    ring(tensor[: tensor.numel() // world * world].tensor_split(world))


def overruns_by_a_view(tensor):
    dist.all_reduce(tensor)
    if tensor.untyped_storage().nbytes() > tensor.nbytes and tensor.storage_offset() == 0:
        tensor.as_strided((tensor.numel() + 1,), (1,))[-1] = 0


def reads_past_the_end(tensor):
    dist.all_reduce(tensor)
    if tensor.numel() > 0:
        ctypes.memmove(ctypes.create_string_buffer(1), tensor.data_ptr() + tensor.nbytes, 1)


def raises_on_one_rank(tensor):
    if dist.get_rank() == 1 and tensor.numel() % 5 == 4:
        raise ValueError("an awkward length")
    dist.all_reduce(tensor)


def sleeps_at_length_3(tensor):
    if dist.get_rank() == 1 and tensor.numel() == 3:
        time.sleep(1e6)
    dist.all_reduce(tensor)


def leaves_a_child_and_ends(tensor):
    if dist.get_rank() == 1:
        subprocess.Popen(["sleep", "1000"], start_new_session=True)
        os._exit(7)
    dist.all_reduce(tensor)


def ignores_the_op(tensor, op, group):
    dist.all_reduce(tensor, group=group)


def ignores_the_group(tensor, op, group):
    dist.all_reduce(tensor, op=op)


def forgets_to_wait(tensor):
    dist.all_reduce(tensor, async_op=True)


def reduces_a_copy(tensor):
    dist.all_reduce(tensor.contiguous())


def rounds_at_random(tensor):
    if tensor.dtype != torch.float32:
        raise NotImplementedError
    dist.all_reduce(tensor)
    tensor *= 1 + torch.rand(tensor.shape) / 1024


def undivided_hook(state, bucket):
    future = dist.all_reduce(bucket.buffer(), async_op=True).get_future()
    return future.then(lambda done: done.value()[0])


def list_hook(state, bucket):
    buffer = bucket.buffer().div_(dist.get_world_size())
    return dist.all_reduce(buffer, async_op=True).get_future()


def raising_callback_hook(state, bucket):
    def finish(done):
        return done.value()[1]

    return dist.all_reduce(bucket.buffer(), async_op=True).get_future().then(finish)


scratch = {}


def shared_scratch_hook(state, bucket):
    buffer = bucket.buffer()
    shared = scratch.setdefault((buffer.dtype, buffer.numel()), torch.empty_like(buffer))
    torch.div(buffer, dist.get_world_size(), out=shared)
    dist.all_reduce(shared)
    future = torch.futures.Future()
    future.set_result(shared)
    return future
