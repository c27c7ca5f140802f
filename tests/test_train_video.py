"""`vimf train-video` on a tiny random pipeline, and its files in real ComfyUI."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import video_training
from comfyui_server import ROOT, node
from diffusers import WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers
from helpers import read_video
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_wan import adapted, passes, sampling
from tiny_pipeline import own_accelerator, write_pipeline  # noqa: F401

from vimf_core.cli import main
from vimf_core.export.mp4 import write_mp4
from vimf_core.training.video import checkpoint
from vimf_core.training.video.batches import training_draw
from vimf_core.training.video.clips import read_frames
from vimf_core.training.video.data import Example, Latents
from vimf_core.training.video.encoders import WanEncoders
from vimf_core.training.video.flow_matching import flow_loss, sample, velocity
from vimf_core.training.video.model import sized_wan, trainable_model, wan_state
from vimf_core.training.video.settings import VideoSettings
from vimf_core.training.video.trainer import accelerator_for

SIZE = {"width": 64, "height": 32, "frames": 5}
PATCH = "patch_embedding.weight"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video training")
    write_pipeline(folder / "base")
    size = [f"--{key}={value}" for key, value in (SIZE | {"width": 128, "height": 64}).items()]
    assert main(["pairs", "-o", str(folder / "pairs"), "--count=4", "--scenarios=drop", *size]) == 0
    return folder


def settings(home, **own):
    usual = {"base": str(home / "base"), "cache": home / "cache", "root": home / "pairs"}
    quick = {"steps": 4, "warmup": 0, "rate": 3e-3, "patch_rate": 3e-3, "sample_every": 0}
    return SIZE | usual | quick | {"precision": "fp32", "rank": 4, "held_out": 1} | own


def command(home, output, metadata=None, **own):
    options = (
        f"--{key.replace('_', '-')}" + f"={value}" * (value is not True)
        for key, value in settings(home, **own).items()
    )
    return [
        "train-video",
        str(metadata or home / "pairs/metadata.json"),
        "-o",
        str(output),
        *options,
    ]


def trained(home, output, **own):
    assert main(command(home, output, **own)) == 0
    return load_file(output / ("model.safetensors" if own.get("full") else "adapter.safetensors"))


def latents(home, metadata=None, **own):
    asked = VideoSettings(**settings(home, **own))
    data = Latents(
        [metadata or home / "pairs/metadata.json"], asked.cache, asked, WanEncoders(asked.base)
    )
    data.fill(accelerator_for(asked), print)
    return data


def curve(output, name):
    return [event.value for event in EventAccumulator(str(output / "logs")).Reload().Scalars(name)]


def same(first, second, tolerance=0):
    assert first.keys() == second.keys()
    return all((first[key] - second[key]).abs().max() <= tolerance for key in first)


def test_our_names_are_those_that_diffusers_reads():
    model = sized_wan(128, 64, 2)
    assert same(convert_wan_transformer_to_diffusers(wan_state(model)), model.state_dict())


@pytest.mark.parametrize("full", [False, True])
def test_training_begins_with_the_stock_models_prediction(home, full):
    batch, noise, levels = training_draw(latents(home), 0, range(2), 2, "cpu")
    stock = WanTransformer3DModel.from_pretrained(home / "base/transformer")
    expected = velocity(stock, batch._replace(streams=batch.streams[:, :0]), noise, levels)
    wide = trainable_model(VideoSettings(**settings(home, full=full)))
    assert batch.streams.std() > 0.1 and expected.std() > 0.1 and wide.gradient_checkpointing
    assert torch.allclose(velocity(wide, batch, noise, levels), expected, atol=1e-5)


def test_a_model_that_knows_the_video_has_no_loss_and_samples_it():
    video, noise = torch.randn(2, 48, 3, 2, 4), torch.randn(2, 48, 2, 2, 4)

    def knowing(given, times, text, return_dict):
        assert torch.equal(given[:, :, 0], video[:, :, 0]) and not times[:, :2].any()
        guess = (given - video) / (times[:, -1] / 1000).view(-1, 1, 1, 1, 1)
        guess[:, :, 0] = 1e6
        return (guess,)

    batch = Example(video, video[:, :0], torch.zeros(2, 1, 1))
    assert flow_loss(knowing, batch, noise, torch.tensor([0.3, 0.9])) < 1e-10
    made = sample(knowing, batch, noise, torch.tensor([1, 0.6, 0]))
    assert torch.allclose(made, video, atol=1e-5)


@pytest.mark.parametrize("full", [False, True], ids=["adapter", "checkpoint"])
def test_comfyui_predicts_what_the_trained_model_does(home, comfyui, tmp_path, monkeypatch, full):
    live, models = [], comfyui.base / "models"
    save = checkpoint.Checkpoint.save
    monkeypatch.setattr(
        checkpoint.Checkpoint, "save", lambda self, m, *rest: (live.append(m), save(self, m, *rest))
    )
    start = models / "diffusion_models/wan48.safetensors"
    weights = trained(home, tmp_path, start=start, **{"full": True} if full else {})
    assert all(part.abs().max() > 1e-3 for part in weights[PATCH].chunk(3, dim=1))
    assert all(value.any() for value in weights.values())
    save_file(weights, models / ("diffusion_models" if full else "loras") / "trained.safetensors")
    graph = sampling(f"trained {full}", "trained") | ({} if full else adapted("trained"))
    graph["sample"]["inputs"]["denoise"] = 0.3
    graph["no"] = node("CLIPTextEncode", clip=["text", 0], text="no")
    found = passes(comfyui, graph)
    texts = [torch.randn(512, 4096, generator=torch.Generator().manual_seed(n)) for n in (6, 2)]
    text = torch.stack([next(t for t in texts if t[0, 0] == first) for first in found["text"]])
    video, streams = torch.from_numpy(found["given"]).split([48, 96], dim=1)
    with torch.no_grad():
        levels = torch.from_numpy(found["level"])
        own = velocity(live[-1], Example(video, streams, text), video[:, :, 1:], levels)
    assert 0 < levels[0] < 1 and own.std() > 0.1
    assert own.numpy() == pytest.approx(found["result"][:, :, 1:], abs=1e-4)


def test_it_learns_in_bf16_and_shows_curves_and_samples(home, tmp_path):
    weights = trained(home, tmp_path, precision="bf16", steps=30, save_every=5, sample_every=20)
    assert {value.dtype for value in weights.values()} == {torch.float32}
    held_out = curve(tmp_path, "held out/loss")
    assert len(curve(tmp_path, "training/loss")) == 30 and held_out[-1] < 0.95 * held_out[0]
    for step in (20, 30):
        assert read_video(tmp_path / f"samples/{step:06}-1.mp4").shape == (5, 64, 64, 3)
    assert len(EventAccumulator(str(tmp_path / "logs")).Reload().Images("samples/1")) == 2


@pytest.mark.parametrize(("streams", "used"), [("visible", [True, True, False]), ("none", [True])])
def test_a_stream_that_is_left_out_gets_no_weights(home, tmp_path, streams, used):
    first = trained(home, tmp_path, full=True, streams=streams)[PATCH]
    assert [bool(part.any()) for part in first.split(48, dim=1)] == used


def test_dropout_gives_black_video_and_the_empty_caption(home):
    data = latents(home, control_dropout=0.25, text_dropout=0.5)
    assert data.example(0).text.shape == (512, 4096)
    data.encoders.text_length = 20
    black = data.encoders.encode(np.zeros((5, 32, 64, 3), np.uint8), "cpu").half().float()
    batch, _, levels = training_draw(data, 0, range(300), 300, "cpu")
    visible, emergent = ((part == black).flatten(1).all(1) for part in batch.streams.chunk(2, 1))
    empty = ~batch.text[:, 1:].flatten(1).any(1)
    shares = [float(x.float().mean()) for x in (visible, emergent, visible & emergent, empty)]
    assert shares == pytest.approx([0.25, 0.25, 0.06, 0.5], abs=0.07) and black.abs().mean() > 0.1
    assert levels.median() == pytest.approx(5 / 6, abs=0.01)
    assert (
        len(batch.video.unique(dim=0)) == 3
        and not (batch.video == data.example(3).video).flatten(1).all(1).any()
    )


def test_the_cache_spares_the_encoders_until_a_clip_changes(home, tmp_path, monkeypatch):
    shutil.copytree(home / "pairs", tmp_path / "pairs")
    entries = json.loads((home / "pairs/metadata.json").read_text())
    del entries[0]["control_file_path_2"]
    (tmp_path / "list.json").write_text(json.dumps(entries))
    own = {"metadata": tmp_path / "list.json", "root": tmp_path / "pairs"}
    first = latents(home, **own)
    assert torch.equal(first.example(0).streams[48:], first.example(1, (0, 0, 1)).streams[48:])
    with monkeypatch.context() as patch:
        patch.delattr(WanEncoders, "encode")
        patch.delattr(WanEncoders, "texts")
        assert torch.equal(latents(home, **own).example(0).video, first.example(0).video)
    shutil.copy(tmp_path / "pairs/000001/target.mp4", tmp_path / "pairs/000000")
    assert torch.equal(latents(home, **own).example(0).video, first.example(1).video)


def test_extracted_and_simulated_clips_train_together(home, tmp_path):
    (tmp_path / "real").mkdir()
    shutil.copy(home / "pairs/000000/target.mp4", tmp_path / "real/drop.mp4")
    assert main(["extract", str(tmp_path / "real"), "-o", str(tmp_path / "found")]) == 0
    line = [word for word in command(home, tmp_path / "run", held_out=4) if "--root" not in word]
    assert main([line[0], str(tmp_path / "found/metadata.json"), *line[1:]]) == 0
    assert load_file(tmp_path / "run/adapter.safetensors")[PATCH][:, 48:].any()


def test_an_upright_short_clip_is_cropped_about_its_middle(tmp_path):
    frames = np.zeros((7, 240, 64, 3), np.uint8)
    frames[:, 50:190] = 200
    write_mp4(tmp_path / "a.mp4", frames, (64, 240), 24)
    found, _ = read_frames(tmp_path / "a.mp4", VideoSettings(**SIZE | {"frames": 9}))
    assert found.shape == (5, 64, 32, 3) and found.min() > 180


def process(arguments, *launcher):
    alone = {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    line = [sys.executable, *launcher, "-m", "vimf_core", *arguments]
    return subprocess.Popen(line, env=os.environ | alone, cwd=ROOT)


@pytest.fixture
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_a_killed_run_ends_as_one_that_was_not(home, tmp_path, one_thread):
    own = {"steps": 24, "save_every": 3, "warmup": 8, "cooldown": 8, "precision": "bf16"}
    whole = trained(home, tmp_path / "whole", **own)
    killed = process(command(home, tmp_path / "killed", **own))
    while not (tmp_path / "killed/adapter.safetensors").exists():
        assert killed.poll() is None
        time.sleep(0.01)
    killed.kill()
    killed.wait()
    assert not same(load_file(tmp_path / "killed/adapter.safetensors"), whole)
    assert same(trained(home, tmp_path / "killed", **own), whole)


@pytest.mark.parametrize("broken", ["resume", "model"])
def test_a_write_that_breaks_off_leaves_the_last_checkpoint(home, tmp_path, monkeypatch, broken):
    whole = trained(home, tmp_path / "whole", full=True)
    before = trained(home, tmp_path / "cut", full=True, steps=2)

    def cut_off(tensors, path, about):
        save_file(tensors, path, about)
        if broken in path.name:
            os.truncate(path, 1000)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "save_file", cut_off)
        assert main(command(home, tmp_path / "cut", full=True)) == 130
    assert same(load_file(tmp_path / "cut/model.safetensors"), before)
    assert same(trained(home, tmp_path / "cut", full=True), whole)
    assert curve(tmp_path / "cut", "training/loss") == curve(tmp_path / "whole", "training/loss")


def test_two_processes_go_on_from_one_and_train_the_same(home, tmp_path):
    """They also share the encoding, into a cache of their own."""
    trained(home, tmp_path / "one", batch=2)
    trained(home, tmp_path / "two", accumulate=2, steps=1)
    arguments = command(home, tmp_path / "two", cache=tmp_path / "cache", sample_every=4)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    assert process(arguments, *launcher, "--nproc-per-node=2").wait(600) == 0
    for name in ("training/loss", "training/gradient norm"):
        assert curve(tmp_path / "two", name) == pytest.approx(curve(tmp_path / "one", name), 1e-3)
    one, two = (load_file(tmp_path / run / "adapter.safetensors") for run in ("one", "two"))
    assert max((one[key] - two[key]).abs().mean() for key in one) < 1e-5


def test_another_run_does_not_replace_a_checkpoint(home, tmp_path, capsys):
    weights = trained(home, tmp_path, steps=1)
    entries = json.loads((home / "pairs/metadata.json").read_text())
    (tmp_path / "fewer.json").write_text(json.dumps(entries[1:]))
    for own, message in (
        ({"rank": 8}, "begun with --rank 4, not 8"),
        ({"batch": 2}, "begun with 1 clips in a step"),
        ({"metadata": tmp_path / "fewer.json"}, "other clips"),
    ):
        assert main(command(home, tmp_path, **own)) == 2 and message in capsys.readouterr().err
    (tmp_path / "resume.safetensors").unlink()
    assert main(command(home, tmp_path)) == 2 and "overwritten" in capsys.readouterr().err
    assert same(load_file(tmp_path / "adapter.safetensors"), weights)


@pytest.mark.parametrize(
    ("change", "own", "message"),
    [
        ({"file_path": "gone.mp4"}, {}, "clip 1: there is no file"),
        ({"control_file_path": None}, {}, "clip 1: it needs file_path and control_file_path"),
        ({"text": 3}, {}, "clip 1: text Input should be a valid string"),
        ({"file_path": "metadata.json"}, {}, "Cannot read"),
        ({"control_file_path": "../square.mp4"}, {}, "in length or aspect"),
        (
            {"file_path": "../upright.mp4"},
            {"streams": "none", "full": True, "batch": 2},
            "cannot share a batch",
        ),
        ({}, {"held_out": 4}, "leaves none of the 4 clips"),
        ({}, {"streams": "none"}, "an adapter needs a stream"),
        ({}, {"rate": "nan"}, "--rate: "),
        ({}, {"base": Path(__file__).parent}, "Cannot load the transformer"),
        ({}, {"start": Path(__file__)}, "give a .safetensors file"),
    ],
)
def test_bad_input_gets_one_line(home, tmp_path, capsys, change, own, message):
    for name, (width, height) in {"square": (64, 64), "upright": (32, 64)}.items():
        frames = np.zeros((5, height, width, 3), np.uint8)
        write_mp4(home / f"{name}.mp4", frames, (width, height), 24)
    first, *rest = json.loads((home / "pairs/metadata.json").read_text())
    (tmp_path / "list.json").write_text(json.dumps([first | change, *rest]))
    assert main(command(home, tmp_path / "run", tmp_path / "list.json", **own)) == 2
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("vimf: ") and message in last
    assert not list(tmp_path.glob("run/*.safetensors"))


def test_the_size_benchmark_measures_and_counts(capsys):
    tiny = ["--sizes", "128", "64", "2", "--width=64", "--height=64", "--frames=5"]
    video_training.main(tiny)
    assert re.search(r"Training \| [\d.]+ .*\n\| Sampling \| [\d.]+", capsys.readouterr().out)
    weights = sum(w.numel() for w in sized_wan(512, 4096, 2, 144).parameters())
    counted = video_training.counted_bytes(VideoSettings(**SIZE, full=True), (512, 4096, 2))
    # Weights, gradients and Adam's two moments, in float32.
    assert 16 * weights < counted < 22 * weights


def test_without_the_extra_help_works_and_training_names_the_cure():
    blocked = "import sys; sys.modules.update(torch=None, diffusers=None, accelerate=None)"
    run = "from vimf_core.cli import main; sys.exit(main(['train-video', 'a.json', '-o', 'a']))"
    done = subprocess.run(
        [sys.executable, "-c", f"{blocked}; {run}"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 2 and 'pip install ".[video]"' in done.stderr
