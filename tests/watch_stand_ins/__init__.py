"""Watches ComfyUI from within: how often each node looks for Cancel, and what stays in memory."""

import gc
import os
import time
from collections import Counter

import comfy.model_management
import execution
import psutil
from aiohttp import web
from comfy.cli_args import args
from server import PromptServer

NODE_CLASS_MAPPINGS = {}
KEPT = ("Scene", "Rollout", "Clip", "Tracks", "Shape", "Tensor", "Trimesh")

args.cache_classic |= "CACHE_CLASSIC" in os.environ


class Watch:
    def __init__(self):
        self.node, self.last, self.looks = None, 0, 0
        self.gaps, self.cancel = {}, None

    def look(self):
        now = time.process_time()
        if self.node:
            self.gaps[self.node] = max(self.gaps.get(self.node, 0), now - self.last)
        self.last, self.looks = now, self.looks + 1


watch = Watch()
core_look = comfy.model_management.throw_exception_if_processing_interrupted
core_run = execution.get_output_data


def look():
    watch.look()
    # The first look is core's own, before the node starts.
    if watch.node and watch.node == watch.cancel and watch.looks > 1:
        watch.cancel = None
        comfy.model_management.interrupt_current_processing()
    core_look()


async def run(prompt_id, unique_id, obj, *others, **options):
    watch.look()
    watch.node, watch.looks = type(obj).__name__, 0
    try:
        return await core_run(prompt_id, unique_id, obj, *others, **options)
    finally:
        watch.look()
        watch.node = None


comfy.model_management.throw_exception_if_processing_interrupted = look
execution.get_output_data = run


@PromptServer.instance.routes.get("/watch/gaps")
async def gaps(request):
    """For each class of node since the last call, the most CPU seconds between two looks."""
    found, watch.gaps = watch.gaps, {}
    return web.json_response(found)


@PromptServer.instance.routes.get("/watch/cancel/{node}")
async def cancel(request):
    """Presses Cancel once a node of this class is at work."""
    watch.cancel = request.match_info["node"]
    return web.json_response(None)


@PromptServer.instance.routes.get("/watch/memory")
async def memory(request):
    gc.collect()
    alive = Counter(type(each).__name__ for each in gc.get_objects())
    process = psutil.Process()
    return web.json_response(
        {"alive": {name: alive[name] for name in KEPT}, "bytes": process.memory_info().rss}
    )
