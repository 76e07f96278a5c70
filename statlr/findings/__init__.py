"""What reports, summaries, tables and plots show, computed and returned as plain data."""
