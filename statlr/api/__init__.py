"""The public interface: each function and method computes, and then delegates."""
