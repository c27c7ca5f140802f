"""Names the folder under ComfyUI's models/ in which the pack keeps what it fetches."""

from pathlib import Path

import folder_paths

from ..vimf_core.lift.segment.weights import FILE, MODEL

SAM = "sam2"

folder_paths.add_model_folder_path(SAM, str(Path(folder_paths.models_dir, SAM)))


def sam_folder() -> Path:
    """Returns the folder that has SAM 2.1's weights, or else the first that could."""
    folders = [Path(each) for each in folder_paths.get_folder_paths(SAM)]
    return next((f for f in folders if (f / Path(MODEL).name / FILE).is_file()), folders[0])
