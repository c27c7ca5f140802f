"""A real OpenAI-compatible server on loopback: llama.cpp's `llama-server` with SmolVLM.

The makers' weights are downloaded and rewritten as GGUF. The picture is one tile
of 512 pixels, which is what makes the model quick enough on one core.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub import constants, snapshot_download
from safetensors.torch import load_file
from torch import Tensor

SMALLEST = "HuggingFaceTB/SmolVLM-256M-Instruct"
LLAMA_SERVER = shutil.which("llama-server")
LONGEST_WAIT_S = 86_400
"""The hub's client overflows a system call if its time-out is set to more than 24 days."""
_BLAS = {"MTMD_BACKEND_DEVICE": "BLAS", "MKL_NUM_THREADS": "1"}
"""conda-forge's build has no AVX kernels of its own, so pictures are quicker in its BLAS."""


@contextmanager
def served(model: str = SMALLEST) -> Iterator[dict[str, str]]:
    """Gives the environment that points the pack at the server."""
    if not LLAMA_SERVER:
        raise RuntimeError("llama-server is not on PATH; install llama.cpp.")
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_S)
    source = Path(snapshot_download(model, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, key = free.getsockname()[1], secrets.token_hex()
    with tempfile.TemporaryDirectory() as name:
        text, vision, log = (Path(name) / file for file in ("text.gguf", "vision.gguf", "log"))
        _convert(source, text, vision)
        command = [LLAMA_SERVER, "--model", str(text), "--mmproj", str(vision), "--api-key", key]
        command += f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --temp 0".split()
        command += ["--ctx-size", "4096", "--no-warmup", "--flash-attn", "off"]
        with log.open("w") as output:
            process = subprocess.Popen(
                command, env=os.environ | _BLAS, stdout=output, stderr=output
            )
        try:
            while not _answers(f"http://127.0.0.1:{port}/health"):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.2)
            url = f"http://127.0.0.1:{port}/v1"
            yield {"VIMF_VLM_URL": url, "VIMF_VLM_MODEL": model, "VIMF_VLM_KEY": key}
        finally:
            process.kill()
            process.wait()


def _answers(url: str) -> bool:
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except OSError:
        return False
    return True


def _convert(source: Path, text: Path, vision: Path) -> None:
    config, weights = _read(source / "config.json"), load_file(source / "model.safetensors")
    seeing = {k: v for k, v in weights.items() if ".vision_model." in k or ".connector." in k}
    writing = {k.replace("text_model.", ""): v for k, v in weights.items() if k not in seeing}
    for name, value in writing.items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring channels together, and transformers the two halves.
            halves = value.unflatten(0, (-1, 2, config["text_config"]["head_dim"] // 2))
            writing[name] = halves.transpose(1, 2).reshape(value.shape)
    _write(_text_header(text, config["text_config"], source), gguf.MODEL_ARCH.LLAMA, writing)
    _write(_vision_header(vision, config), gguf.MODEL_ARCH.MMPROJ, seeing)


def _read(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


def _text_header(path: Path, config: dict[str, Any], source: Path) -> gguf.GGUFWriter:
    file = gguf.GGUFWriter(path, "llama")
    file.add_block_count(config["num_hidden_layers"])
    file.add_context_length(config["max_position_embeddings"])
    file.add_embedding_length(config["hidden_size"])
    file.add_feed_forward_length(config["intermediate_size"])
    file.add_head_count(config["num_attention_heads"])
    file.add_head_count_kv(config["num_key_value_heads"])
    file.add_rope_freq_base(config["rope_theta"])
    file.add_layer_norm_rms_eps(config["rms_norm_eps"])
    tokenizer = _read(source / "tokenizer.json")
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    numbers = tokenizer["model"]["vocab"] | special
    tokens = sorted(numbers, key=numbers.__getitem__)
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokens)
    kinds = gguf.TokenType.NORMAL, gguf.TokenType.CONTROL
    file.add_token_types([kinds[token in special] for token in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(file, quiet=True)
    return file


def _vision_header(path: Path, config: dict[str, Any]) -> gguf.GGUFWriter:
    file, vision = gguf.GGUFWriter(path, "clip"), config["vision_config"]
    file.add_clip_has_vision_encoder(True)
    file.add_clip_projector_type("idefics3")
    file.add_vision_projection_dim(config["text_config"]["hidden_size"])
    file.add_vision_projector_scale_factor(config["scale_factor"])
    file.add_vision_image_size(vision["image_size"])
    file.add_vision_patch_size(vision["patch_size"])
    file.add_vision_embedding_length(vision["hidden_size"])
    file.add_vision_feed_forward_length(vision.get("intermediate_size", 3072))
    file.add_vision_block_count(vision.get("num_hidden_layers", 12))
    file.add_vision_head_count(vision["num_attention_heads"])
    file.add_vision_attention_layernorm_eps(vision.get("layer_norm_eps", 1e-6))
    file.add_vision_use_gelu(True)
    file.add_vision_image_mean([0.5] * 3)
    file.add_vision_image_std([0.5] * 3)
    return file


def _write(file: gguf.GGUFWriter, kind: gguf.MODEL_ARCH, weights: dict[str, Tensor]) -> None:
    names = gguf.get_tensor_name_map(kind, 64)
    for name, value in weights.items():
        file.add_tensor(names.get_name(name, (".weight", ".bias")) or name, value.float().numpy())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
