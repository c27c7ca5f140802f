"""Runs SAM 2.1 on the CPU, so that the same clicks give the same masks on every computer."""

import hashlib
import logging
from collections import OrderedDict
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...common import Array, InputError, Progress, no_progress
from ...scene.selection import Selection
from .weights import BYTES, FILE, MODEL, fetch_weights

LOG = logging.getLogger("vimf.segment")
"""Says at the level INFO that the model is being fetched."""
SIDE = 1024
"""The model takes a square picture with this many pixels on each side."""
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
KEPT_PHOTOS, KEPT_PROMPTS = 3, 160
OLDEST_TRANSFORMERS = "4.56"

_LOCK = Lock()
_ENCODED: OrderedDict[bytes, EncodedPhoto] = OrderedDict()


class Candidates(NamedTuple):
    """The model's masks as `logits` [3,256,256], positive inside, and its `scores` [3] of them."""

    logits: Array
    scores: Array


class EncodedPhoto:
    """A photo that the model has looked at, so that each prompt takes a fraction of a second."""

    def __init__(self, model: Any, square: Array) -> None:
        import torch

        pixels = torch.from_numpy((square / np.float32(255) - MEAN) / DEVIATION)
        with torch.inference_mode():
            self._embeddings = model.get_image_embeddings(pixels.permute(2, 0, 1)[None])
        self._model, self.candidates = model, lru_cache(KEPT_PROMPTS)(self._candidates)

    def _candidates(
        self, prompt: Selection, earlier: tuple[Selection, int] | None = None
    ) -> Candidates:
        """`earlier` names the candidate of another prompt, which this one is to correct."""
        import torch

        given = {}
        if spots := prompt.on + prompt.off:
            given["input_points"] = SIDE * torch.tensor([[spots]])
            given["input_labels"] = torch.tensor([[[1] * len(prompt.on) + [0] * len(prompt.off)]])
        if prompt.box:
            given["input_boxes"] = SIDE * torch.tensor([[prompt.box]])
        if earlier:
            logits = self.candidates(earlier[0]).logits[earlier[1]]
            given["input_masks"] = torch.from_numpy(logits)[None, None]
        with torch.inference_mode():
            found = self._model(image_embeddings=self._embeddings, multimask_output=True, **given)
        return Candidates(found.pred_masks[0, 0].numpy(), found.iou_scores[0, 0].numpy())


def encoded(
    photo: Array, models: Path | None = None, progress: Progress = no_progress
) -> EncodedPhoto:
    """Encodes a photo [H,W,3] uint8, unless it is among the latest few.

    The weights are kept under `models`, or else in Hugging Face's cache.
    """
    square = np.asarray(Image.fromarray(photo).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    key = hashlib.sha256(square.data).digest()
    with _LOCK:
        if key not in _ENCODED:
            _ENCODED[key] = EncodedPhoto(_model(models, progress), square)
            if len(_ENCODED) > KEPT_PHOTOS:
                _ENCODED.popitem(last=False)
        _ENCODED.move_to_end(key)
        return _ENCODED[key]


def _model(models: Path | None, progress: Progress) -> Any:
    try:
        import torch  # noqa: F401
        from huggingface_hub import cached_assets_path
        from transformers import Sam2Model  # noqa: F401
    except ImportError:
        raise InputError(
            f"Selecting by clicks needs torch, and transformers {OLDEST_TRANSFORMERS} or newer; "
            'in this Python, run: pip install torch "transformers>='
            f'{OLDEST_TRANSFORMERS}". Or give masks.'
        ) from None
    folder = (models or cached_assets_path("vimf")) / Path(MODEL).name
    if not (folder / FILE).is_file():
        LOG.info(f"Fetching SAM 2.1 ({BYTES / 1e6:.0f} MB), once.")
        fetch_weights(folder, progress)
    return _loaded(folder)


@cache
def _loaded(folder: Path) -> Any:
    from safetensors import SafetensorError
    from transformers import Sam2Config, Sam2Model

    try:
        # The default configuration is this model's.
        return Sam2Model.from_pretrained(folder, config=Sam2Config(), use_safetensors=True).eval()
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"Cannot read {folder / FILE} ({error}); delete it, and it is fetched again."
        ) from None
