"""Test-only nodes: core's own Qwen3-VL and SAM3 text code, without their trained weights."""

import json
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import comfy.sd
import folder_paths
import torch
from comfy.text_encoders import flux, qwen3vl, sam3_clip
from comfy_api.latest import ComfyExtension, io

NAME = "qwen3vl_4b"


@cache
def tiny_qwen():
    """Core's CLIP, tokenizer and network, narrow and random."""
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3}
    config = partial(qwen3vl.QWEN3VL_CONFIGS[NAME], **sizes, num_attention_heads=8)
    vision = {"hidden_size": 64, "intermediate_size": 16, "depth": 1}
    target = SimpleNamespace(
        params={}, clip=qwen3vl.te(model_type=NAME), tokenizer=qwen3vl.tokenizer(NAME)
    )
    with (
        patch.dict(qwen3vl.QWEN3VL_CONFIGS, {NAME: config}),
        patch.dict(qwen3vl.QWEN3VL_VISION, {NAME: vision | {"deepstack_visual_indexes": [0]}}),
    ):
        clip = comfy.sd.CLIP(target, model_options={"dtype": torch.float32})
    random = torch.Generator().manual_seed(0)
    for weight in clip.cond_stage_model.parameters():
        weight.data = 0.1 * torch.randn(weight.shape, generator=random)
    return clip


class Scripted:
    """Core's tokenizer around a script. With `runs`, the network first writes two tokens."""

    def __init__(self, clip, replies, log, runs):
        self.clip, self.replies, self.log, self.runs = clip, replies, log, runs
        self.tokenize, self.decode = clip.tokenize, clip.decode

    def generate(self, tokens, **options):
        (row,) = tokens[NAME]
        pictures = [list(t["data"].shape) for t, _ in row if isinstance(t, dict)]
        text = self.decode([t for t, _ in row if isinstance(t, int)], skip_special_tokens=False)
        with self.log.open("a") as file:
            print(json.dumps({"text": text, "pictures": pictures}), file=file)
        if not self.replies:
            return self.clip.generate(tokens, **options)
        if self.runs:
            assert len(self.clip.generate(tokens, **options | {"max_length": 2})) == 2
        (row,) = self.tokenize(f"{self.replies.pop(0)}<|im_end|>", skip_template=True)[NAME]
        return [token for token, _ in row]


class ScriptedQwen(io.ComfyNode):
    """Past its `replies`, the random network answers. output/`log` gets what it was asked."""

    @classmethod
    def define_schema(cls):
        inputs = [io.String.Input("replies"), io.String.Input("log"), io.Boolean.Input("runs")]
        return io.Schema("ScriptedQwen", inputs=inputs, outputs=[io.Clip.Output()])

    @classmethod
    def execute(cls, replies, log, runs):
        path = Path(folder_paths.get_output_directory()) / log
        return io.NodeOutput(Scripted(tiny_qwen(), json.loads(replies), path, runs))


class BlindQwen(io.ComfyNode):
    """The tokenizer that Load CLIP gives the same file under the type flux2."""

    @classmethod
    def define_schema(cls):
        return io.Schema("BlindQwen", outputs=[io.Clip.Output()])

    @classmethod
    def execute(cls):
        return io.NodeOutput(SimpleNamespace(tokenize=flux.KleinTokenizer().tokenize_with_weights))


class ReadAsSAM3(io.ComfyNode):
    """Shows each phrase that SAM3's text encoder would get, with its number of detections."""

    @classmethod
    def define_schema(cls):
        return io.Schema("ReadAsSAM3", inputs=[io.String.Input("text")], is_output_node=True)

    @classmethod
    def execute(cls, text):
        tokenizer = sam3_clip.SAM3TokenizerWrapper()
        tokens = tokenizer.tokenize_with_weights(text)
        phrases = [
            [tokenizer.decode([token for token, _ in row if token]).strip(), most]
            for (row,), most in tokens.get("sam3_per_prompt", [(tokens[tokenizer.clip_name], 1)])
        ]
        return io.NodeOutput(ui={"phrases": phrases})


class MasksAfterNouns(io.ComfyNode):
    """Takes SAM3's place: it waits for the encoded nouns, and then gives known masks."""

    @classmethod
    def define_schema(cls):
        inputs = [io.Mask.Input("masks"), io.Conditioning.Input("conditioning")]
        return io.Schema("MasksAfterNouns", inputs=inputs, outputs=[io.Mask.Output()])

    @classmethod
    def execute(cls, masks, conditioning):
        return io.NodeOutput(masks)


class StandIns(ComfyExtension):
    async def get_node_list(self):
        return [ScriptedQwen, BlindQwen, ReadAsSAM3, MasksAfterNouns]


def comfy_entrypoint():
    return StandIns()
