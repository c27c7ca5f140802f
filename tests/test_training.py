"""`vimf train-pgds`, in real processes."""

import json
import os
import pickle
import re
import socket
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
from safetensors import safe_open

from vimf_core.cli import main
from vimf_core.simulate.paper.layouts import LATTICE, SURFACE, layout_of
from vimf_core.simulate.simulators import load_simulator
from vimf_core.simulate.weights_file import SHIPPED_WEIGHTS, read_weights, write_weights
from vimf_core.training.particles.network import TrainedNetwork
from vimf_core.training.settings import TrainSettings
from vimf_core.training.trials import physion_trial

SMALL = ["--episodes", "4", "--batch", "8", "--rate", "0.01"]


def start(output, *options, launcher=()):
    command = [sys.executable, *launcher, "-m", "vimf_core", "train-pgds", "-o", output, *options]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


def train(*arguments, **options):
    with start(*arguments, **options) as process:
        log = process.stdout.read()
    assert process.returncode == 0
    return log


def figures(pattern, log):
    return [float(found) for found in re.findall(pattern, log)]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "contact.safetensors"
    return train(path, *SMALL, "--steps", "100"), read_weights(path)


def test_the_contact_network_learns(uninterrupted):
    rounds = figures(r"([\d.]+) rounds", uninterrupted[0])
    assert rounds[-1] < 0.9 * rounds[0]


def test_a_killed_run_resumes_to_the_same_weights(uninterrupted, tmp_path):
    path = tmp_path / "contact.safetensors"
    with start(path, *SMALL, "--steps", "100") as process:
        next(line for line in process.stdout if line.startswith("step 10"))
        process.kill()
    assert not path.exists()
    assert figures(r"step (\d+)", train(path, *SMALL, "--steps", "100"))[0] >= 10
    assert all(
        np.array_equal(value, uninterrupted[1][k]) for k, value in read_weights(path).items()
    )
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


def test_two_processes_train_one_network(uninterrupted, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    launcher = ["-m", "torch.distributed.run", "--nproc_per_node", "2"]
    launcher += ["--master_addr", "127.0.0.1", "--master_port", port]
    log = train(tmp_path / "two.safetensors", *SMALL, "--steps", "100", launcher=launcher)
    rounds = figures(r"([\d.]+) rounds", log)
    assert "processes: 2" in log and len(rounds) == 21 and rounds[-1] < 0.9 * rounds[0]
    weights, alone = read_weights(tmp_path / "two.safetensors"), uninterrupted[1]
    assert not all(np.array_equal(weights[name], alone[name]) for name in alone)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads from /proc")
def test_the_process_group_ends_with_the_training(tmp_path):
    """A group that lives on keeps its threads, which now and then abort a finished run."""
    script = tmp_path / "train.py"
    script.write_text(
        "import pathlib, sys\n"
        "from vimf_core.cli import main\n"
        "assert main(sys.argv[1:]) == 0\n"
        "threads = [name.read_text() for name in pathlib.Path('/proc/self/task').glob('*/comm')]\n"
        "assert threads and not any('gloo' in name for name in threads), threads\n"
    )
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    options = ["train-pgds", "-o", tmp_path / "two.safetensors", *SMALL, "--steps", "1"]
    done = subprocess.run([sys.executable, *launcher, "--nproc_per_node=2", script, *options])
    assert done.returncode == 0


def write_physion(folder):
    """A scenario in which a small cube glides over a huge floor object and an empty one."""
    cube = np.indices((3, 3, 3)).reshape(3, -1).T * 0.05
    for number in range(8):
        trial = folder / "Collide" / f"trial_{number}"
        trial.mkdir(parents=True)
        phases = {
            "instance": [b"cube", b"table", b"cone"],
            "obj_points": [cube, np.zeros((3001, 3)), np.zeros((0, 3))],
            "time_step": np.int64(52),
        }
        (trial / "phases_dict.pkl").write_bytes(pickle.dumps(phases))
        for frame in range(42, 52):
            with h5py.File(trial / f"{frame}.h5", "w") as file:
                file["obj_positions"] = [[(number - 3.5) * 0.003 * (frame - 42), 0.025, 0]] * 3
                file["obj_rotations"] = [[0.0, 0, 0, 1]] * 3
    (folder / "Collide" / "train.txt").write_text(
        "".join(f"trial_{n}\n" for n in (0, 2, 3, 4, 5, 7))
    )
    (folder / "Collide" / "valid.txt").write_text("trial_1\r\ntrial_6\r\n")


def test_the_paper_network_learns_from_physion_folders(tmp_path):
    write_physion(tmp_path)
    assert physion_trial(tmp_path / "Collide" / "trial_0").particles(45).shape == (27, 3)
    path = tmp_path / "paper.safetensors"
    options = ["--network", "paper", "--steps", "100", "--batch", "4", "--rate", "1e-3"]
    log = train(path, "--data", tmp_path, *options)
    errors, frozen = figures(r"RMSE ([\d.]+)", log), figures(r"scene has ([\d.]+)", log)
    assert errors[-1] < 0.5 * min(errors[0], frozen[0])
    assert load_simulator(path).name == path.name and layout_of(path) is LATTICE


def test_the_paper_network_trains_on_generated_data(tmp_path):
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    weights = {k: v.numpy() for k, v in TrainedNetwork(torch.device("cpu"), 32).folded().items()}
    write_weights(first, weights, "", layout=SURFACE.name)
    options = ["--network", "paper", "--episodes", "2", "--steps", "2", "--batch", "4"]
    options += ["--rate", "0.005"]
    log = train(second, *options, "--channels", "32", "--start", first)
    assert len(set(figures(r"median error ([\d.]+)", log))) == 3 and layout_of(second) is SURFACE
    change = max(np.abs(value - weights[key]).max() for key, value in read_weights(second).items())
    assert 0 < change < 0.2


def test_weights_that_began_on_the_lattice_stay_on_it(tmp_path):
    write_weights(first := tmp_path / "first.safetensors", {"any": np.ones(1)}, "")
    assert TrainSettings.with_defaults(
        output=first, network="paper", seed=0, start=first
    ).on_lattice


@pytest.mark.parametrize(
    ("network", "count"), [("paper", "40"), ("paper", "16"), ("contact", "64")]
)
def test_channels_that_cannot_be_trained_are_refused(network, count, tmp_path, capsys):
    options = ["--network", network, "--channels", count]
    assert main(["train-pgds", "-o", str(tmp_path / "a.safetensors"), *options]) == 2
    assert "--channels" in capsys.readouterr().err


def test_measurements_tune_the_law(tmp_path):
    """The slab's stated friction is 0.3, but it slides as if it were 0.4."""
    slab = {"shape": "box", "size": [0.2, 0.05, 0.2], "position": [0, 0.025, 0], "friction": 0.3}
    (tmp_path / "shot.json").write_text(json.dumps({"bodies": [slab]}))
    times = np.arange(200) / 400
    for speed in (1.0, 1.5):
        moving = np.minimum(times, speed / (0.4 * 9.81))
        positions = np.outer(speed * moving - 0.2 * 9.81 * moving**2, (1, 0, 0)) + (0, 0.025, 0)
        turns = np.tile([0.0, 0, 0, 1], (200, 1, 1))
        np.savez(
            tmp_path / f"{speed}.npz", times=times, positions=positions[:, None], quaternions=turns
        )
    tuned = tmp_path / "out" / "tuned.safetensors"
    assert main(["train-pgds", "--data", str(tmp_path), "-o", str(tuned)]) == 0

    shot = {"bodies": [slab | {"velocity": [0, 0, 2]}]}
    (tmp_path / "other.json").write_text(json.dumps(shot))
    assert (
        main(
            [
                "simulate",
                str(tmp_path / "other.json"),
                "-o",
                str(tuned.parent),
                "--simulator",
                str(tuned),
            ]
        )
        == 0
    )
    distance = np.load(tuned.with_name("rollout.npz"))["positions"][-1, 0, 2]
    assert distance == pytest.approx(2**2 / (2 * 0.4 * 9.81), rel=0.04)


def test_the_shipped_weights_lie_beside_their_command():
    with safe_open(SHIPPED_WEIGHTS, "numpy") as file:
        command = file.metadata()["command"]
    assert "--seed" in command and command in SHIPPED_WEIGHTS.with_name("README.md").read_text()
