"""Renders a network as the folder that an onnxruntime compile leaves."""

import html

from tests.support.binaries import io_bin, net_bin
from tests.support.console import SYNTHETIC, layer_table, runtime_log

NET = "artifacts/tempDir/subgraph_0_tidl_net"
PERFSIM = f"{NET}/tempDir_subgraph_0_tidl_net_DSP1_FRQ1000_DT0.csv"
BUFINFO = f"{NET}/bufinfolog_0.csv"
NET_BIN, IO_BIN = "artifacts/subgraph_0_tidl_net.bin", "artifacts/subgraph_0_tidl_io_1.bin"
PEAK = 1024
MSMC_KB = 16

_TIDL_TYPES = {"uint8": "UnsignedChar", "int8": "SignedChar", "uint16": "UnsignedShort", "int16": "SignedShort",
               "int32": "SignedWord", "float32": "SinglePrecFloat"}  # fmt: skip
_DDR_BYTES_PER_CYCLE = 7.68


def space(layer):
    return "DDR" if layer.kind == "Data" or layer.bytes > MSMC_KB * 512 else "MSMC"


def _sizes(layer):
    """Channels, width and height, as the compiler's files order them."""
    c, h, w = layer.shape or (0, 0, 0)
    return c, w, h


def graph_file(net):
    def node(at, layer):
        text = f'Layer {at}: TIDL_{layer.kind}Layer "{layer.name}"\n weightsElementSizeInBits={layer.weight_bits}\n'
        if layer.kernel or layer.pooling:
            text += f" numGroups={layer.groups}"
            text += f" kernelH/W=[{layer.kernel},{layer.kernel}] strideH/W=[{layer.stride},{layer.stride}]\n"
        text += f" actType=TIDL_{layer.activation}\n" + f" poolingtype=TIDL_{layer.pooling}Pooling\n" * bool(
            layer.pooling
        )
        if layer.shape:
            text += (
                f" Outputs:\n [{at}] numDim=6 dims=[1,1,1,{','.join(map(str, layer.shape))}]"
                f" elementType=TIDL_{_TIDL_TYPES[layer.element_type]}"
                f" min/maxTensorValue=({layer.float_range[0]:.6g},{layer.float_range[1]:.6g})"
                f" tensorScale={layer.scale:.7g} tensorZeroPoint={layer.zero_point}"
            )
        return f'<g id="node{at}" class="node">\n<title>{html.escape(text)}</title>\n</g>\n'

    nodes = "".join(node(at, layer) for at, layer in enumerate(net.layers))
    return f'<svg xmlns="http://www.w3.org/2000/svg">\n{nodes}</svg>\n'


def perfsim_csv(net):
    """With a cost model of our own, which only has to look like TI's figures."""
    rows, total_us, total_mb = [], 0, 0
    for at, own in enumerate(net.layers):
        runs = own.kind != "Data"
        sources = [net.layers[source] for source in own.inputs] or [own]
        wide = own.weight_bits == 16 or any(layer.element_type.endswith("16") for layer in (own, *sources))
        weights = own.macs // (own.shape[1] * own.shape[2]) * own.weight_bits // 8 if own.kind == "Convolution" else 0
        read = weights + runs * sum(layer.bytes for layer in sources if space(layer) == "DDR")
        written = runs * own.bytes * (space(own) == "DDR")
        compute = runs * (own.macs * 2 // PEAK + 400) * (4 if wide else 1)
        transfer = round((read + written) / _DDR_BYTES_PER_CYCLE)
        cycles = max(compute, transfer)
        total_us, total_mb = total_us + cycles / 1000, total_mb + (read + written) / 1_024_000
        cells = (
            at, f"TIDL_{own.kind}Layer", own.kernel, own.kernel, 1, own.stride, own.stride, *_sizes(own),
            f"{cycles / 1000:.2f}", cycles, compute, transfer, f"{weights / 1024:.2f}", space(sources[-1]),
            space(own), f"{read / 1_024_000:.2f}", f"{written / 1_024_000:.2f}",
        )  # fmt: skip
        rows.append("".join(f"{cell:>8}," for cell in cells) + "\n")
    return (
        " lyrNum , LyrType, Fr, Fc, Grp, strdX, strdY, No, outW, outH, procTime(us), LayerCycles, kernelOnlyCycles,"
        f" IOcyles, wtVol(KB), srcMem-IN, dstMem-OUT, DDRBW-R(M), DDRBW-W(M),\n{''.join(rows)}\n"
        f"total Network time (us)          = {total_us:.2f}\nDDR BW (Mega Bytes) : Total      = {total_mb:.2f}\n"
        f"CPUFREQ_MHZ  = 1000\nMSMCSIZE_KB  = {MSMC_KB}\nBUSWIDTH_DDR  =   32\nDDRFREQ_MHZ  = 3200\n"
        "NUMEMIF_PORTS  =    1\nDDR_EFFICIENCY  = 0.60\n"
    )


def bufinfo_csv(net):
    def row(at, layer):
        source = net.layers[layer.inputs[0]] if layer.inputs else layer
        cells = (
            at,
            f"TIDL_{layer.kind}Layer",
            *_sizes(source),
            *_sizes(layer),
            space(layer),
            "DMA",
            layer.bytes + 128,
            at % 2 * 2000,
        )
        return ", ".join(map(str, cells)) + ",\n"

    columns = ", ".join(f"Out-Write-{name}" for name in ("memSpace", "accessor", "size", "baseAddress"))
    rows = "".join(row(at, layer) for at, layer in enumerate(net.layers))
    return f"Layer, Type, Ni, inW, inH, No, outW, outH, {columns},\n{rows}"


def artifact_files(net, outputs="", weights="", bits=8):
    nodes = sum(layer.kind != "Data" for layer in net.layers)
    names = "".join(
        f"{at} {at if layer.shape else 0} {(layer if layer.shape else net.layers[0]).name} \n"
        for at, layer in enumerate(net.layers)
    )
    options = {
        "tensor_bits": bits,
        "advanced_options:calibration_frames": 50,
        "advanced_options:output_feature_16bit_names_list": repr(outputs),
        "advanced_options:params_16bit_names_list": repr(weights),
    }
    return {
        "run.log": runtime_log(nodes),
        "param.yaml": f"{SYNTHETIC}session:\n  session_name: onnxrt\n  target_device: AM62A\n  runtime_options:\n"
        + "".join(f"    {key}: {value}\n" for key, value in options.items()),
        "artifacts/allowedNode.txt": "".join(f"{number}\n" for number in (1, nodes, *range(nodes))),
        f"{NET}.bin_netLog.txt": layer_table(net),
        f"{NET}.bin.layer_info.txt": names,
        f"{NET}.bin.svg": graph_file(net),
        BUFINFO: bufinfo_csv(net),
        PERFSIM: perfsim_csv(net),
    }


def binary_files(net, **options):
    """With the times and the places of the text files."""
    times_us = [float(line.split(",")[10]) for line in perfsim_csv(net).split("\n")[1 : len(net.layers) + 1]]
    spaces = [space(layer) for layer in net.layers]
    convolutions = (layer for layer in net.layers if layer.kind == "Convolution")
    weights = sum(own.macs // (own.shape[1] * own.shape[2]) * own.weight_bits // 8 for own in convolutions)
    options = {"on_chip_kb": MSMC_KB, "weights": weights + -weights % 64, **options}
    return {NET_BIN: net_bin(net, times_us, spaces, **options), IO_BIN: io_bin(net)}


def subgraph_files(*nets):
    """The files that TIDL writes for each subgraph, and no others."""
    return {
        name.replace("graph_0", f"graph_{number}"): text
        for number, net in enumerate(nets)
        for name, text in artifact_files(net).items()
        if name.startswith(NET)
    }


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def write_artifacts(folder, net, **options):
    return write_files(folder, artifact_files(net, **options))
