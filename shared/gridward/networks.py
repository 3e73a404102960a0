"""Pieces of neural networks that both studies use. This needs only torch."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Network = TypeVar("Network", bound=nn.Module)


class Apply(nn.Module):
    """A function as a layer."""

    def __init__(self, function: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.forward = function


def dense(widths: Sequence[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    """Linear layers, with the activation between them."""
    layers = [it for pair in pairwise(widths) for it in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def initialised(network: Network, generator: torch.Generator) -> Network:
    """With Xavier weights and zero biases. Threads train side by side, so each has a generator."""
    for parameter in network.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter, generator=generator)
        else:
            nn.init.zeros_(parameter)
    return network
