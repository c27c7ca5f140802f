"""Defines what the trainer asks of a network and its data."""

from abc import ABC, abstractmethod
from pathlib import Path

import torch
from numpy.random import Generator

from ..common import Array, InputError
from ..simulate.weights_file import write_weights


class TrainingTask(ABC):
    """Holds a network with its share of the data. By default it trains a file's own tensors."""

    weights: dict[str, torch.Tensor]

    @property
    def state(self) -> dict[str, torch.Tensor]:
        """The tensors that a resumed run needs: the weights, and any that are not trained."""
        return self.weights

    @abstractmethod
    def backward(self, random: Generator, batch: int) -> None:
        """Leaves the gradients of one batch on `weights`."""

    @abstractmethod
    def evaluate(self) -> str:
        """Returns a line on how the network does on held-out data."""

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.weights.values(), rate)

    def start_from(self, stored: dict[str, Array]) -> None:
        """Takes over the tensors of a weights file."""
        self.restore({key: torch.from_numpy(value) for key, value in stored.items()})

    def restore(self, weights: dict[str, torch.Tensor]) -> None:
        shapes = [{key: value.shape for key, value in w.items()} for w in (weights, self.state)]
        if shapes[0] != shapes[1]:
            raise InputError("--start holds another network; give the matching --network.")
        with torch.no_grad():
            for key, value in weights.items():
                self.state[key].copy_(value)

    def write(self, path: Path, command: str) -> None:
        arrays = {key: value.detach().cpu().numpy() for key, value in self.weights.items()}
        write_weights(path, arrays, command)
