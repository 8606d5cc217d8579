"""What the kinds of layer have in common."""

DATA = "TIDL_DataLayer"
CONSTANT = "TIDL_ConstDataLayer"
CONVOLUTION = "TIDL_ConvolutionLayer"
DECONVOLUTION = "TIDL_Deconv2DLayer"
INNER_PRODUCT = "TIDL_InnerProductLayer"
BATCH_NORM = "TIDL_BatchNormLayer"
POOLING = "TIDL_PoolingLayer"
ELTWISE = "TIDL_EltWiseLayer"
RESIZE = "TIDL_ResizeLayer"
CONCAT = "TIDL_ConcatLayer"
LAYER_NORM = "TIDL_LayerNormLayer"
SOFTMAX = "TIDL_SoftMaxLayer"
SLICE = "TIDL_SliceLayer"
CROP = "TIDL_CropLayer"
DATA_CONVERT = "TIDL_DataConvertLayer"
DETECTION_OUTPUT = "TIDL_DetectionOutputLayer"
OUTPUT_REFORMAT = "TIDL_OdOutputReformatLayer"

WITH_KERNEL = frozenset({CONVOLUTION, DECONVOLUTION, POOLING, "TIDL_DeformableConvLayer"})
WITH_WEIGHTS = WITH_KERNEL - {POOLING} | {INNER_PRODUCT, BATCH_NORM, "TIDL_PReLULayer"}
POST_PROCESSING = frozenset({DETECTION_OUTPUT, OUTPUT_REFORMAT})
"""Perf-sim gives these a constant time."""
WITHOUT_MACS = frozenset({DATA, CONSTANT, SLICE, CROP, "TIDL_PadLayer", "TIDL_ReshapeLayer"})
TRUE_MACS = frozenset({CONVOLUTION, INNER_PRODUCT})
"""For other layers the table's MACS is a count of elements or, for a deconvolution, too high."""

CONVERTED_SUFFIX = "_netFormat"
"""Added to a tensor's name when a DataConvert layer takes over the model's name."""

# Compiler files before 10.0 abbreviate.
_ABBREVIATED = {"Conv": CONVOLUTION, "Pool": POOLING, "ODOutputReformat": OUTPUT_REFORMAT}


def long_name(layer_type: str) -> str:
    return layer_type if layer_type.startswith("TIDL_") else _ABBREVIATED.get(layer_type, f"TIDL_{layer_type}Layer")


def short_name(layer_type: str) -> str:
    return layer_type.removeprefix("TIDL_").removesuffix("Layer")
