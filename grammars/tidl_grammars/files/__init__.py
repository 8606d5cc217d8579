"""The registry of the formats that fill a file of their own.

Where two files give one option, the format that stands first here is trusted.
"""

from tidl_grammars.files import (
    benchmark_yaml,
    board_perf,
    bufinfo,
    configs,
    graph_file,
    io_bin,
    layer_info,
    nbinfo,
    net_bin,
    param_debug,
    partition,
    perfsim,
    search_results,
)
from tidl_grammars.files.format import BinaryFormat, Format

FORMATS: tuple[Format | BinaryFormat, ...] = (
    benchmark_yaml.FORMAT,
    configs.IMPORT_CONFIG,
    perfsim.FORMAT,
    configs.PERFSIM_CONFIG,
    net_bin.FORMAT,
    io_bin.FORMAT,
    configs.CALIBRATION_CONFIG,
    configs.INFERENCE_CONFIG,
    bufinfo.FORMAT,
    param_debug.FORMAT,
    graph_file.FORMAT,
    board_perf.FORMAT,
    partition.GRAPHVIZ_INFO,
    partition.METADATA,
    partition.ALLOWED_NODES,
    layer_info.FORMAT,
    search_results.IMPACT_FACTORS,
    search_results.SELECTION,
    nbinfo.FORMAT,
)
