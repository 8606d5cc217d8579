"""Renders a network as TIDL's programs print it."""

ELEMENT_TYPES = {"uint8": 0, "int8": 1, "uint16": 2, "int16": 3, "int32": 5, "float32": 6}
SYNTHETIC = "# Synthetic sample, written by tidl-logparse's tests in TIDL's format. No TIDL run made it.\n"
SUCCESS = "======================== Subgraph Compiled Successfully ========================\n"

_TOOLS = "cd /opt/edgeai-tidl-tools/tools/AM68A/tidl_tools && "
_RULE = "-" * 188 + "\n"
_PERSISTENT = (0, 1, 5, 10, 12, 13, 14, 15)
_PLANNING = (
    "========================== [Memory Planning Started] ==========================\n\n"
    "------------------------- Network Compiler Traces ------------------------------\n"
    "Successful Memory Allocation\nSuccessful Workload Creation\n\n"
    "========================= [Memory Planning Completed] =========================\n\n"
)


def layer_table(net, axes=6):
    def shape(sizes):
        sizes = (1,) * (axes - 3) + sizes if sizes else (0,) * axes
        return "".join(f"{size:8} " for size in sizes)

    header = (
        f"  Num|{'TIDL Layer Name':30}|{'Out Data Name':50}|Group |#Ins  |#Outs |{'Inbuf Ids':32}|Outbuf Id |"
        f"{'In NCHW':36}|{'Out NCHW':36}|MACS       |\n"
    )
    rows = []
    for at, layer in enumerate(net.layers):
        ids = "".join(f"{source:>3} " for source in (*layer.inputs, *"x" * (8 - len(layer.inputs))))
        counts = f"{0:6}|{len(layer.inputs) or -1:6}|{1 if layer.shape else -1:6}"
        shapes = f"{shape(net.layers[layer.inputs[0]].shape if layer.inputs else None)}|{shape(layer.shape)}"
        kind = f"TIDL_{layer.kind}Layer"
        rows.append(
            f"{at:5}|{kind:30}|{layer.name[-50:]:50}|{counts}|{ids}|"
            f"{at if layer.shape else 0:<10}|{shapes}|{layer.macs:10} |\n"
        )
    total = f"Total Giga Macs : {net.macs / 1e9:.4f}\n"
    return f"Num of Layer Detected : {len(net.layers):3} \n{_RULE}{header}{_RULE}{''.join(rows)}{_RULE}{total}{_RULE}"


def weight_count(net):
    return sum(layer.macs // (layer.shape[1] * layer.shape[2]) for layer in net.layers if layer.kind == "Convolution")


def record_sizes(net, is_float):
    width = 4 if is_float else 1
    largest = max(layer.elements for layer in net.layers)
    count = len(net.layers)
    return [
        19736, 672, 16384, 4096, 57344, count * (3640 if is_float else 3696), 4 * largest * width + 128, 128,
        largest * (16 if is_float else 6) + 128, 2 * largest * width + 4096, count * 12340, 4194560, 128,
        count * 9000 + weight_count(net) * (4 if is_float else 2), 1, 128,
    ]  # fmt: skip


def segment_sizes(net):
    return [len(net.layers) * 1850, weight_count(net), len(net.layers) * 9288, len(net.layers) * 7704]


def _record_table(sizes, base):
    rows = "".join(
        f"{at:<12}, DDR Cacheable       , {'Persistent' if at in _PERSISTENT else 'Scratch':12},  128, "
        f"{size / 1024:<8.2f}, 0x{base and base + 4096 * at:08x}\n"
        for at, size in enumerate(sizes)
    )
    return (
        f"\n{'-' * 44}\nTIDL Memory size requiement (record wise):\n"
        f"MemRecNum   , Space               , Attribute   , Alignment   , Size(KBytes), BasePtr     \n{rows}"
        f"{'-' * 44}\nTotal memory size requirement (space wise):\nMem Space , Size(KBytes)\n"
        f"DDR Cacheable, {sum(sizes) / 1024:.2f}\n{'-' * 44}\n"
    )


def _allocation(sizes, base):
    rows = "".join(
        f"{at:4},    17, {size:12}, {size / 2**20:10.3f} 0x{base + 4096 * at:012x}\n" for at, size in enumerate(sizes)
    )
    total = f"Total External Memory (DDR) Size = {sum(sizes):12}, {sum(sizes) / 2**20:10.3f} \n"
    header = "Num,    Space,     SizeinBytes,   SineInMB\n"
    return _record_table(sizes, 0) + header + rows + total + _record_table(sizes, base % 2**32)


def _pass(net, is_float, frames, base):
    def end(word, data_id):
        layer = net.layers[data_id]
        kind, scale = (6, 1) if is_float else (ELEMENT_TYPES[layer.element_type], layer.scale)
        figures = f"elementType {kind}, scale={scale:f}, zero point=0, layout=0"
        return f"{word} : dataId={data_id}, name={layer.name}, {figures}\n"

    steps = "".join(
        f"Core 0 Alg Process for Layer # - {at:4}, layer type 1\nProcessing Layer # - {at:4}\n"
        f"Core 0 End of Layer # - {at:4} with outPtrs[0] = 0x{base + 65536 * at:012x}\n"
        for at, layer in enumerate(net.layers)
        if layer.kind != "Data"
    )
    steps = steps.join(f"TIDL_process is {state} with handle : {base:#x}\n" for state in ("started", "completed"))
    return (
        f"{_TOOLS}./PC_dsp_test_dl_algo.out s:out/import.txt.qunat_stats_config.txt\n"
        + "".join(end("Input", at) for at, layer in enumerate(net.layers) if not layer.inputs)
        + "".join(end("Ouput", at) for at in net.results)
        + _allocation(record_sizes(net, is_float), base)
        + "".join(f"Alg Init for Layer # - {at:4}\n" for at, layer in enumerate(net.layers) if layer.kind != "Data")
        + "".join(f"\nProcessing Cnt : {frame:4}, InstCnt :    0 out/net.bin!\n{steps}" for frame in range(frames))
    )


def _memory_planning(net):
    sizes = segment_sizes(net)
    offsets = [0, sizes[0] + sizes[2], sizes[0], sum(sizes[:3])]
    return (
        f"{_TOOLS}./ti_cnnperfsim.out out/import.txt.perf_sim_config.txt /tmp 1601 0 2\n"
        f"{_PLANNING}Network buffer segments:\n"
        + "".join(f"buf({at}), offset({offsets[at]:8}), size({size:8})\n" for at, size in enumerate(sizes))
    )


def import_log(net, iterations=1, frames=1, axes=6):
    """The stand-alone importer's log, at debugTraceLevel 2."""
    table = layer_table(net, axes)
    fixed = (
        f"\n------------------ Fixed-point Calibration Iteration [{at} / {iterations}]: ------------------\n"
        f"{table}{_pass(net, False, frames, 0x7D0014000000 + at * 0x1234000)}"
        for at in range(1, iterations + 1)
    )
    return (
        f"{SYNTHETIC}ONNX Model (Proto) File  : model.onnx  \nTIDL Network File      : out/net.bin  \n{table}"
        "\n-------- Running Calibration in Float Mode to Collect Tensor Statistics --------\n"
        f"{_pass(net, True, frames, 0x60F573C62000)}{''.join(fixed)}{_memory_planning(net)}{SUCCESS}"
    )


def runtime_log(nodes, on_arm=0, body="", planned=True):
    """onnxruntime's log at its default verbosity."""
    return (
        f"{SYNTHETIC}========================= [Model Compilation Started] =========================\n\n"
        "|          TIDL Tools Version          |              10_00_08_00             |\n\n"
        "============================== [Parsing Started] ==============================\n\n"
        f"| C7x                     | {nodes:23} |                       1 |\n"
        f"| CPU                     | {on_arm:23} |                       x |\n"
        "============================= [Parsing Completed] =============================\n\n"
        "==================== [Optimization for subgraph_0 Started] ====================\n\n"
        f"{body}=================== [Optimization for subgraph_0 Completed] ===================\n\n"
        "===================== [Quantization & Calibration for subgraph_0 Started] =====================\n\n"
        "-------- Running Calibration in Float Mode to Collect Tensor Statistics --------\n"
        "------------------ Fixed-point Calibration Iteration [1 / 20]: ------------------\n"
        "------------------ Fixed-point Calibration Iteration [20 / 20]: ------------------\n"
        "==================== [Quantization & Calibration Completed] ====================\n\n"
        f"{_PLANNING * planned}{SUCCESS}"
    )


def subgraphs_log(count, finished):
    """A compile of several subgraphs, which stops after some of them."""
    start, work = runtime_log(count).replace(f"{1:23} |\n| CPU", f"{count:23} |\n| CPU").split("Completed] ====", 1)
    return start + "Completed] ====" + "".join(work.replace("subgraph_0", f"subgraph_{at}") for at in range(finished))


def cycle_table(cycles):
    """A board's table of one inference, from cycles by layer."""
    header = "   Layer,   Layer Cycles,kernelOnlyCycles, coreLoopCycles,LayerSetupCycles,dmaPipeupCycles,\n"
    rows = "".join(
        f"{at:6},{count:15},{count // 2:15},{count // 2:15},{count // 9:15},{count // 9:15},\n"
        for at, count in cycles.items()
    )
    return f"{header}{rows} Sum of Layer Cycles {sum(cycles.values())} \n"
