"""The methods that the paper compares with, on the measurements that mRMR picks.

Each takes events by frames by channels, standardised, and returns a function from such events to
alarm levels. Those that read one frame take the last.
"""

from collections.abc import Callable

import lightgbm
import numpy as np
import torch
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from gridward.arrays import Bools, Floats, Singles
from gridward.networks import Apply, dense, initialised
from gridward.shortterm.comparison import Method

Levels = Callable[[Singles], Floats]
_WIDTH, _EPOCHS, _BATCH, _LEARNING_RATE = 64, 30, 128, 3e-3
_GAN_STEPS, _GAN_NOISE = 1500, 16


def plain_lightgbm(values: Singles, unstable: Bools, seed: int) -> Levels:
    """With its own defaults."""
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1, "seed": seed}
    settings |= {"deterministic": True, "force_col_wise": True}
    booster = lightgbm.train(settings, lightgbm.Dataset(values[:, -1], unstable))
    return lambda events: np.asarray(booster.predict(events[:, -1], num_threads=1))


def _decision_tree(values: Singles, unstable: Bools, seed: int) -> Levels:
    tree = DecisionTreeClassifier(min_samples_leaf=3, class_weight="balanced", random_state=seed)
    tree.fit(values[:, -1], unstable)
    return lambda events: np.asarray(tree.predict_proba(events[:, -1])[:, 1])


def _trained(layers: list[nn.Module], values: Singles, unstable: Bools, seed: int) -> Levels:
    generator = torch.Generator().manual_seed(seed)
    network = initialised(nn.Sequential(*layers), generator)
    optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _EPOCHS)
    inputs, labels = torch.tensor(values), torch.tensor(unstable).float()
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(labels), generator=generator).split(_BATCH):
            _descend(optimizer, log_loss(network(inputs[rows])[:, 0], labels[rows]))
        schedule.step()
    return lambda events: network(torch.tensor(events))[:, 0].detach().double().numpy()


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def _ann(values: Singles, unstable: Bools, seed: int) -> Levels:
    layers = [
        Apply(lambda events: events[:, -1]),
        dense([values.shape[2], _WIDTH, _WIDTH, 1], nn.ReLU),
    ]
    return _trained(layers, values, unstable, seed)


def _lstm(values: Singles, unstable: Bools, seed: int) -> Levels:
    recurrent = nn.LSTM(values.shape[2], _WIDTH, batch_first=True)
    layers = [recurrent, Apply(lambda found: found[0][:, -1]), dense([_WIDTH, _WIDTH, 1], nn.ReLU)]
    return _trained(layers, values, unstable, seed)


def _cnn(values: Singles, unstable: Bools, seed: int) -> Levels:
    _, frames, channels = values.shape
    layers: list[nn.Module] = [Apply(lambda events: events.mT)]
    for inputs in (channels, _WIDTH):
        layers += [nn.Conv1d(inputs, _WIDTH, 3, padding=1), nn.ReLU()]
    return _trained(
        [*layers, nn.Flatten(), dense([frames * _WIDTH, 1], nn.ReLU)], values, unstable, seed
    )


def _gan(values: Singles, unstable: Bools, seed: int) -> Levels:
    """Plain LightGBM, after a GAN has made up unstable events until the classes are even."""
    real, generator = torch.tensor(values[unstable, -1]), torch.Generator().manual_seed(seed)
    maker = initialised(dense([_GAN_NOISE, _WIDTH, 2 * _WIDTH, real.shape[1]], nn.ReLU), generator)
    critic = initialised(dense([real.shape[1], 2 * _WIDTH, _WIDTH, 1], nn.ReLU), generator)
    making, judging = (
        torch.optim.Adam(it.parameters(), 1e-3, (0.5, 0.999), fused=True) for it in (maker, critic)
    )

    def made_up(count: int) -> Tensor:
        return torch.as_tensor(maker(torch.randn(count, _GAN_NOISE, generator=generator)))

    def called(events: Tensor, genuine: float) -> Tensor:
        return log_loss(critic(events), torch.full((len(events), 1), genuine))

    for _ in range(_GAN_STEPS):
        fake, rows = made_up(_WIDTH), torch.randint(len(real), (_WIDTH,), generator=generator)
        _descend(judging, called(real[rows], 1.0) + called(fake.detach(), 0.0))
        _descend(making, called(fake, 1.0))
    extra = made_up(max(int((~unstable).sum()) - len(real), 0)).detach().numpy()
    every = np.concatenate([values[:, -1], extra])[:, None]
    return plain_lightgbm(every, np.concatenate([unstable, np.ones(len(extra), bool)]), seed)


BASELINES: dict[Method, Callable[[Singles, Bools, int], Levels]] = {
    Method.LIGHTGBM: plain_lightgbm,
    Method.LSTM: _lstm,
    Method.CNN: _cnn,
    Method.DECISION_TREE: _decision_tree,
    Method.ANN: _ann,
    Method.GAN: _gan,
}
