"""The peers in PyTorch and JAX."""
