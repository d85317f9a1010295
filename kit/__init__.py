"""What tests and benchmarks share: networks, planted errors, oracles and servers."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
