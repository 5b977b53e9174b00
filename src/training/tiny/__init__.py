"""The bundled model of the tiny profile, and the recipe that makes it."""

from pathlib import Path

BASE = Path(__file__).parent / "base"
