"""From formula text to terms, and from a table to their columns. The only user of patsy."""
