"""Rank, separation and solving: from a specification and a frame to a frozen estimate."""
