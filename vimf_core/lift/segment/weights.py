"""Fetches SAM 2.1's weights on first use."""

import hashlib
import tempfile
from pathlib import Path
from typing import IO

from ...common import InputError, Progress

MODEL = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
FILE, BYTES = "model.safetensors", 155_908_064
SHA256 = "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7"
BLOCK_BYTES = 1 << 20


def fetch_weights(folder: Path, progress: Progress) -> None:
    """Downloads the weights into `folder`, whole or not at all."""
    import urllib.request
    from http.client import HTTPException

    from huggingface_hub import constants, hf_hub_url

    address = hf_hub_url(MODEL, FILE, revision=REVISION)
    try:
        if constants.HF_HUB_OFFLINE:
            raise OSError("HF_HUB_OFFLINE is set")
        folder.mkdir(parents=True, exist_ok=True)
        with (
            urllib.request.urlopen(address, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT) as reply,
            tempfile.TemporaryDirectory(dir=folder) as temporary,
        ):
            _save(reply, part := Path(temporary, FILE), progress)
            part.replace(folder / FILE)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"Selecting by clicks needs SAM 2.1, which could not be fetched ({error}). Download "
            f"{FILE} ({BYTES / 1e6:.0f} MB) from huggingface.co/{MODEL}, and put it in {folder}."
        ) from None


def _save(reply: IO[bytes], path: Path, progress: Progress) -> None:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        while file.tell() <= BYTES and (block := reply.read(BLOCK_BYTES)):
            digest.update(block)
            file.write(block)
            progress(min(file.tell() / BYTES, 1))
    if digest.hexdigest() != SHA256:
        raise OSError("the download was cut short or is another file")
