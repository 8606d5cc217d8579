"""The registry of formats that fill a file of their own."""

from tidl_grammars.files import (
    benchmark_yaml,
    board_perf,
    bufinfo,
    configs,
    graph_file,
    layer_info,
    nbinfo,
    param_debug,
    partition,
    perfsim,
    search_results,
)

FORMATS = (
    perfsim.FORMAT,
    bufinfo.FORMAT,
    param_debug.FORMAT,
    graph_file.FORMAT,
    board_perf.FORMAT,
    partition.GRAPHVIZ_INFO,
    partition.METADATA,
    partition.ALLOWED_NODES,
    layer_info.FORMAT,
    configs.IMPORT_CONFIG,
    configs.CALIBRATION_CONFIG,
    configs.PERFSIM_CONFIG,
    benchmark_yaml.FORMAT,
    search_results.IMPACT_FACTORS,
    search_results.SELECTION,
    nbinfo.FORMAT,
)
