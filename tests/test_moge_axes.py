"""Our reading of MoGe's depth and lens, against the code in ComfyUI that makes its points."""

import runpy

import numpy as np
import pytest
import torch
from comfyui_source import comfyui_dir

from vimf_core.lift.camera.lenses import possible_lenses
from vimf_core.lift.depth import DepthMap, Geometry
from vimf_core.scene.spec import CameraSpec


def test_depth_and_intrinsics_give_core_s_points_with_y_and_z_flipped():
    core = runpy.run_path(str(comfyui_dir() / "comfy" / "ldm" / "moge" / "geometry.py"))
    depth, lens = np.random.default_rng(0).uniform(1, 3, (30, 50)), (0.9, 1.5, 0.45, 0.6)
    intrinsics = core["intrinsics_from_focal_center"](*lens)
    theirs = core["depth_map_to_point_map"](torch.from_numpy(depth).float(), intrinsics).numpy()

    (camera,) = possible_lenses(CameraSpec(), lens, (200, 120), (100, 60)).cameras
    ours = DepthMap.of(Geometry(depth, lens), np.zeros(depth.shape, int))
    points = ours.points(camera, np.arange(depth.size)).reshape(theirs.shape)
    assert points == pytest.approx(theirs * (1, -1, -1), abs=1e-5)
