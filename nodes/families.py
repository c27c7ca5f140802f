"""Lists the few facts about a family of video models that neither the model nor its VAE tells."""

from typing import Any, NamedTuple

from ..vimf_core.scene import video_models
from ..vimf_core.scene.video_models import VideoModel


class Family(NamedTuple):
    """The defaults suit any flow-matching video model.

    Attributes:
        clip: what the Clip node makes for it.
        vae: its VAE, in the words of an error message.
        channels: those of its video, where its format counts those of the sound.
        image_node: the node of core that gives it a photo.
        pins_first: it takes the photo as a clean first frame of its latent.
        pins_last: it can also end on a clean frame.
        needs_audio: its latent must be nested with one for the sound.
        guides_every_pass: each phase gets a step, even one that ends far below its level, and
            also in a second pass that follows the first directly.
    """

    clip: VideoModel | None = None
    vae: str = "the model's own video VAE"
    channels: int | None = None
    image_node: str = "the model's own image node"
    pins_first: bool = False
    pins_last: bool = False
    needs_audio: bool = False
    guides_every_pass: bool = False


FAMILIES = {
    "Wan22": Family(
        video_models.WAN_5B, "wan2.2_vae.safetensors", pins_first=True, guides_every_pass=True
    ),
    "Wan21": Family(
        video_models.WAN_14B,
        "wan_2.1_vae.safetensors",
        image_node="the model's own image node, such as WanVaceToVideo,",
    ),
    "LTXV": Family(video_models.LTX_2, pins_first=True, pins_last=True),
    "MiniMaxH3Video": Family(
        video_models.MINIMAX_H3, channels=24, image_node="MiniMaxH3ImageToVideo", needs_audio=True
    ),
    "HunyuanVideo15": Family(video_models.HUNYUAN_VIDEO, image_node="HunyuanVideo15ImageToVideo"),
}
"""By the name of core's class for the latent's format. Its subclasses are of the same family."""


def family_of(model: Any) -> Family:
    kinds = type(model.get_model_object("latent_format")).__mro__
    return next((FAMILIES[each.__name__] for each in kinds if each.__name__ in FAMILIES), Family())
