"""Each case beside its PyTorch peer: `python -m benchmarks`. Needs only the JAX family, NumPy and PyTorch."""
