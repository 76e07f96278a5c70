"""Fits with random effects."""
