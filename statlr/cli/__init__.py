"""The command line."""

from statlr.cli.command import main

__all__ = ["main"]
