"""The public interface: its functions and methods document the work, and delegate it."""
