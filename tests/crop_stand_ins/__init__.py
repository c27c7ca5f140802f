"""A cropped video as ComfyUI has it after 0.30: the whole file, with a crop that it keeps apart."""

from dataclasses import replace

from comfy_api.latest import InputImpl


class CroppedVideo(InputImpl.VideoFromFile):
    def __init__(self, video, box):
        start, duration = video.get_active_trim_window()
        super().__init__(video.get_stream_source(), start_time=start, duration=duration)
        self.box = box

    def get_dimensions(self):
        return self.box[2:]

    def as_trimmed(self, *arguments, **options):
        return CroppedVideo(super().as_trimmed(*arguments, **options), self.box)

    def save_to(self, *arguments, **options):
        (x, y, width, height), whole = self.box, self.get_components()
        part = replace(whole, images=whole.images[:, y : y + height, x : x + width])
        InputImpl.VideoFromComponents(part).save_to(*arguments, **options)


class LazyCrop:
    RETURN_TYPES = ("VIDEO",)
    FUNCTION = "run"

    @staticmethod
    def INPUT_TYPES():
        return {"required": {"video": ("VIDEO",), "box": ("STRING",)}}

    def run(self, video, box):
        return (CroppedVideo(video, tuple(map(int, box.split()))),)


NODE_CLASS_MAPPINGS = {"LazyCrop": LazyCrop}
