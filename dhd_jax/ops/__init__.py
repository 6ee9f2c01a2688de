"""Convolutions, boxes and NMS in pure JAX."""
