"""From a formula and a frame to rows of numbers. The only layer that uses patsy."""
