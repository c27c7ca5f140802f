"""Sums one round's messages, and takes that sum's gradients, each in one pass over the edges."""

import warp as wp

from ..settings import CHANNEL_GROUP

kernel = wp.kernel(module="vimf_messages", enable_backward=False)
wp.set_module_options({"cpu_compiler_flags": "-march=native"}, wp.get_module("vimf_messages"))

Group = wp.types.vector(CHANNEL_GROUP, wp.float32)


@kernel
def add_messages(
    edges: wp.array2d[wp.int32],
    of_edge: wp.array2d[Group],
    sent: wp.array2d[Group],
    received: wp.array2d[Group],
    total: wp.array2d[Group],
) -> None:
    for edge in range(edges.shape[1]):
        receiver, sender = edges[0, edge], edges[1, edge]
        for k in range(total.shape[1]):
            message = of_edge[edge, k] + sent[sender, k] + received[receiver, k]
            total[receiver, k] = total[receiver, k] + wp.max(message, Group())


@kernel
def add_gradients(
    edges: wp.array2d[wp.int32],
    of_edge: wp.array2d[Group],
    sent: wp.array2d[Group],
    received: wp.array2d[Group],
    by_total: wp.array2d[Group],
    by_edge: wp.array2d[Group],
    by_sent: wp.array2d[Group],
    by_received: wp.array2d[Group],
) -> None:
    for edge in range(edges.shape[1]):
        receiver, sender = edges[0, edge], edges[1, edge]
        for k in range(by_total.shape[1]):
            message = of_edge[edge, k] + sent[sender, k] + received[receiver, k]
            passed = by_total[receiver, k]
            for channel in range(CHANNEL_GROUP):
                passed[channel] = wp.where(message[channel] > 0.0, passed[channel], 0.0)
            by_edge[edge, k] = by_edge[edge, k] + passed
            by_sent[sender, k] = by_sent[sender, k] + passed
            by_received[receiver, k] = by_received[receiver, k] + passed
