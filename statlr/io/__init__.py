"""Reading users' data files, and storing models."""
