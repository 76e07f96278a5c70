"""A family summed over a design, and wrappers that penalise or restrict the sum."""
