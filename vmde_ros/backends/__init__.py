"""Runs the per-pixel work: directly, as CUDA graphs, or with its networks in ONNX Runtime."""
