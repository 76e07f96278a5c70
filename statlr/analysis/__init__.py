"""The seam between fitting and inference: the protocols, and the record of a finished fit."""
