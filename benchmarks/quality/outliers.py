"""How well each score finds planted errors, the synthetic outliers, and known real errors."""

import argparse
from ast import literal_eval
from itertools import product

import numpy as np

from benchmarks.measure import print_row
from cliquescope.outliers.methods import METHODS
from cliquescope.outliers.tuning import Tuning, tuned
from kit.evaluation import KNOWN, blamed, evaluate, precisions, ranks
from kit.networks import NETWORKS
from kit.planted import WAYS

DETECTORS = ["isolation forest", "local outlier factor"]
TUNING_SEEDS = range(100, 102)
"""The default's constants were chosen on these. Reports use the seeds from 0."""


def planted(seeds: range) -> None:
    print_row("Network", "Error", *METHODS, *DETECTORS)
    table = []
    for name, build in NETWORKS.items():
        network = build()
        for way in WAYS:
            table.append(
                np.mean([evaluate(network, way, each, list(METHODS), True) for each in seeds], 0)
            )
            print_row(name, way, *(f"{each:.3f}" for each in table[-1]))
    print_row("Mean", "", *(f"{each:.3f}" for each in np.mean(table, 0)))


def real(seeds: range) -> None:
    for name, known in KNOWN.items():
        print(name, list(zip(known, ranks(name), strict=True)))
    for name, build in NETWORKS.items():
        network = build()
        print(
            f"{name}: the suspect is right in {np.mean([blamed(network, each) for each in seeds]):.0%}"
        )


def grid(seeds: range) -> None:
    methods, shapes = ["learned", "peakedness", "entity"], list(product((5, 10), (4, 6, 10)))
    print(" / ".join(methods))
    print_row("Nodes", "Outliers", *(f"{labels} labels, {width}" for labels, width in shapes))
    for nodes, share in product((10_000, 20_000, 50_000), (0.02, 0.05, 0.1)):
        cells = (
            np.mean(
                [
                    precisions(
                        each,
                        methods,
                        nodes=nodes,
                        labels=labels,
                        attribute_count=width,
                        outliers=share,
                    )
                    for each in seeds
                ],
                0,
            )
            for labels, width in shapes
        )
        print_row(
            f"{nodes:,}",
            f"{share:.0%}",
            *(" / ".join(f"{each:.1f}" for each in cell) for cell in cells),
        )


def main() -> None:
    parts = {each.__name__: each for each in (planted, grid, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tuning", action="store_true", help="use the seeds kept for tuning")
    parser.add_argument(
        "--set", action="append", default=[], help="a field of Tuning, as name=value"
    )
    arguments = parser.parse_args()
    settings = (setting.split("=") for setting in arguments.set)
    with tuned(Tuning(**{name: literal_eval(value) for name, value in settings})):
        for name in arguments.parts:
            parts[name](TUNING_SEEDS if arguments.tuning else range(arguments.seeds))


if __name__ == "__main__":
    main()
