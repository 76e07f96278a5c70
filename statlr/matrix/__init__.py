"""The design matrix, read by blocks of rows, and the linear algebra on its cross-products."""
