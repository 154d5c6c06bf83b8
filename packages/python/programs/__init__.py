"""Runs a model's program. The sandbox confines it; nothing here tries to."""

from .running import run

__all__ = ["run"]
