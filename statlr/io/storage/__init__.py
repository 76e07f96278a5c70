"""Stored models: versioned JSON that holds no rows, and runs no code when it is loaded."""

FORMAT = "statlr model"
VERSION = 3
