"""Wording, layout and drawing. It formats what `statlr.findings` gives it, and computes nothing."""
