"""`python -m tests.system.chaos`: seeded blows to running jobs. It stops at the first fault."""

import argparse
import itertools
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from tests.support.servers import Minio, Postgres
from tests.system.chaos.blows import BLOWS, DEFAULT_BLOWS
from tests.system.chaos.deployment import Deployment
from tests.system.chaos.jobs import KINDS
from tests.system.chaos.rounds import referee_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--first", type=int, default=1, help="skip the rounds before this one")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--blows", nargs="+", choices=BLOWS, default=DEFAULT_BLOWS)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="gridward-chaos-"))
    print(f"The logs are in {folder}, and stay there if a round fails", flush=True)
    pairs = list(itertools.product(KINDS, options.blows))
    random.Random(options.seed).shuffle(pairs)
    outcomes = []
    with (
        Postgres() as postgres,
        Minio() as minio,
        Deployment(postgres, minio, folder, workers=2, actors=2) as deployment,
        referee_of(deployment, folder) as referee,
    ):
        for number in range(options.first, options.rounds + 1):
            kind, blow = pairs[(number - 1) % len(pairs)]
            outcomes.append(referee.play(blow, kind, f"{options.seed} {number}"))
            print(number, outcomes[-1], flush=True)
    shutil.rmtree(folder)
    _print_table(outcomes)


def _print_table(outcomes):
    print(
        "| Blow | Rounds passed | Shards done at the blow | Retries used | Seconds to the result |"
    )
    print("|---|---|---|---|---|")
    for blow in dict.fromkeys(it.blow for it in outcomes):
        rounds = [it for it in outcomes if it.blow == blow]
        done = [it.finished_shards / it.total_shards for it in rounds]
        seconds = [it.recovery_s for it in rounds]
        print(
            f"| {blow} | {len(rounds)} | {min(done):.0%} to {max(done):.0%} "
            f"| {max(it.failures for it in rounds)} "
            f"| {statistics.median(seconds):.0f} (longest {max(seconds):.0f}) |"
        )


if __name__ == "__main__":
    main()
