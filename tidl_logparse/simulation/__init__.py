"""TIDL's fixed-point arithmetic, on numpy, onnx and onnxruntime alone.

layers = [TidlLayer(...), ...]                      # description.py: what TIDL makes of the model
split = split_model(Model(proto), layers)           # splitting.py: each layer gets its nodes and its kind
quantiser = Quantiser(split, options, widths)
calibration = calibrate(quantiser, frames)          # calibration.py: or take the ranges from a build
network = quantiser.quantise(calibration)           # quantiser.py: each kind in kinds/ makes its Kernel
outputs = network.run(frame)                        # network.py: named arrays, as from onnxruntime
"""
