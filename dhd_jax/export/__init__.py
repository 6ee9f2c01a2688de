"""A trained detector as an ONNX model, from image to final boxes."""
