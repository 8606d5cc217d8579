"""TIDL's fixed-point arithmetic, replayed on frames. May import `precision`, `run` and all below them.

The build says what TIDL made of the model, and the ONNX model gives the weights. `steps.py` cuts the model at the
tensors that the build stores. A rule in `symmetric.py` or `asymmetric.py` turns each step into a `Kernel`, from the
ranges that `calibration.py` collects. onnxruntime does the sums.
"""
