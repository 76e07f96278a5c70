"""Drawing. Matplotlib is imported only when something is drawn."""
