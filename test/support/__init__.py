"""What the tests share with each other and with the benchmarks."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "test" / "released"
