"""Ways to climb a `Likelihood`. They see nothing else of the model."""
