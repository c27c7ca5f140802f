"""Gives the tiny VAEs oneDNN's convolution, which is six times as fast as what torch would pick.

Torch picks by the number of channels, and takes so few of them for a small job.
"""

import torch

plain = torch.nn.functional.conv3d


def conv3d(video, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    sides = padding, stride, dilation
    if video.dtype != torch.float32 or video.ndim != 5 or {*map(type, sides)} != {tuple}:
        return plain(video, weight, bias, stride, padding, dilation, groups)
    return torch.mkldnn_convolution(video.contiguous(), weight.contiguous(), bias, *sides, groups)


if torch.backends.mkldnn.is_available():
    torch.nn.functional.conv3d = conv3d
