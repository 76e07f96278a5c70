"""The likelihood of a model with random effects, which is an integral over them."""
