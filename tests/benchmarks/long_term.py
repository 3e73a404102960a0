"""The live margin against its frame rates, and batch scoring against a plain torch loop."""

from functools import partial

import torch

from gridward.grid import load_case
from gridward.longterm.assessment import assess_batch
from gridward.longterm.autoencoder import Autoencoder
from gridward.longterm.building import train_model
from gridward.longterm.criteria import MarginCriteria
from gridward.longterm.dataset import Split
from gridward.longterm.live_margin import Base, MarginMeter
from gridward.longterm.simulation import simulate_dataset
from gridward.longterm.verdicts import DetectorKind
from gridward.pmu.placement import place_pmus
from gridward.powerflow import margin
from tests.benchmarks.harness import duration, one_core, peak_memory, print_table, seconds_each
from tests.support.pmus import scaled, window_of

CASES = ["case57", "case118", "case1354pegase", "case2869pegase"]


def live_margin(case):
    """A window of 25 frames with 1% noise, a third of the way to collapse."""
    grid = load_case(case)
    stressed = scaled(grid, 1 + margin(grid).lambda_max / 3)
    window = window_of(stressed, place_pmus(grid), frames=25, noise_percent=1)
    meter = MarginMeter(Base(grid, MarginCriteria(), 0.07, q_limits=True))
    return partial(meter.measure, window, window.vm_pu[-1] > 0)


def live_margin_rows():
    for case in CASES:
        [seconds] = seconds_each(live_margin(case))
        yield case, duration(seconds), f"{1 / seconds:.0f}", peak_memory(partial(live_margin, case))


def scoring_rows():
    dataset = simulate_dataset(load_case("case57"))
    model, windows = train_model(dataset), dataset.split(Split.TEST).windows[:500]
    detector, inputs = model.detector, torch.from_numpy(model.detector.scaler(windows))
    secure = len(detector.weights["secure_latents"])
    network = Autoencoder(detector.config, *inputs.shape[1:], secure).eval()
    network.load_weights(detector.weights)

    @torch.inference_mode()
    def loop():
        return [network.residual(it, network.move(network.encode(it))) for it in inputs[:, None]]

    plain, residuals, verdicts = seconds_each(
        loop,
        partial(detector.reconstruct, windows),
        partial(assess_batch, model, windows, DetectorKind.AUTOENCODER),
    )
    for label, seconds in (("Residuals", residuals), ("Checked verdicts", verdicts)):
        yield label, duration(seconds), duration(plain), f"{plain / seconds:.1f}x"


def main():
    torch.set_num_threads(1)
    with one_core():
        header = ["Grid", "Each frame", "Frames a second", "Memory"]
        print_table("Estimate and margin", header, live_margin_rows())
        header = ["500 windows of case57", "Gridward", "Plain torch loop", "Ratio"]
        print_table("The autoencoder", header, scoring_rows())
