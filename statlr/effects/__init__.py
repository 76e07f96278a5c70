"""What a change in a variable does to the odds and to the probabilities."""
