"""The rows of a fit as numbers: outcome, design, weights and groupings."""
