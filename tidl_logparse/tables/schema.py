"""Every table and column. Frames, Parquet files, help text and the reference page all come from here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from tidl_logparse import wording
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.knowledge.option_names import PERFSIM_FLAG

Row = dict[str, Any]
"""Values by column. What is not known is None, or left out."""
Type = Literal["integer", "number", "text", "boolean", "integers", "texts"]


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    meaning: str
    label: str | None = None
    """What pages call the figure, as it stands inside a sentence. A column without a label is only in the tables."""
    show: Callable[[Any], str] = wording.cell
    compared: bool = False
    """Whether a diff compares it."""
    short_label: str | None = None
    """For the head of a narrow column."""

    @property
    def words(self) -> str:
        return self.label or self.name

    @property
    def heading(self) -> str:
        return self.short_label or self.words

    @property
    def title(self) -> str:
        """The label at the start of a sentence."""
        return self.words[0].upper() + self.words[1:]

    def text(self, value: object) -> str:
        return wording.MISSING if value is None else self.show(value)


@dataclass(frozen=True)
class Table:
    name: str
    row: str
    """What one row is."""
    origin: str
    """A sentence that says how to get the table when it is empty."""
    columns: tuple[Column, ...]
    brief: tuple[str, ...] = ()
    """The columns that the terminal shows first."""

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self.columns}[name]

    @property
    def compared(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.compared)


def _compared(name: str, kind: Type, meaning: str, label: str, show: Callable[[Any], str] = wording.cell) -> Column:
    return Column(name, kind, meaning, label, show, compared=True)


def _axes(side: str, whose: str) -> tuple[Column, ...]:
    meanings = {
        "n": "batch", "dim1": "first extra axis (6-dim tables)", "dim2": "second extra axis (6-dim tables)",
        "c": "channels", "h": "height", "w": "width",
    }  # fmt: skip
    return tuple(
        Column(f"{side}_{axis}", "integer", f"{meaning} of {whose}", compared=True)
        for axis, meaning in meanings.items()
    )


SUBGRAPH = Column("subgraph", "integer", "TIDL's subgraph, from 0")
LAYER = Column("layer", "integer", "the layer's number: Num in TIDL's layer table")
PASS_ID = Column("pass_id", "integer", "the row of `passes`; NA if the log does not show which pass printed this")
PASS_KIND = Column("pass_kind", "text", "that pass's kind")
CHANNEL_SPREAD = Column(
    "channel_spread", "number", "the largest magnitude in the widest output channel, over that in the median channel"
)
ELEMENT_TYPE = _compared("element_type", "text", "numpy's name of the element type", "element type")
SCALE = _compared("scale", "number", "real = (q - zero_point) / scale; a large scale is a fine step", "scale")
ZERO_POINT = _compared("zero_point", "integer", "the integer that stands for 0", "zero point")
DIMS = _compared("dims", "integers", "sizes, outermost first; None for one that is not fixed", "shape", wording.dims)
SIZE = _compared("size_bytes", "integer", "the size", "size", wording.size)
MODEL_GRAPH = Column("model_graph", "integer", "the source model's own graph, 0 for the main one")
EST_TIME = Column("est_time_us", "number", "the network compiler's estimate of the layer's time",
                  "estimated time", wording.duration, compared=True, short_label="estimate")  # fmt: skip
DDR_TRAFFIC = (
    _compared("ddr_read_bytes", "integer", "estimated DDR reads; the perf-sim CSV rounds them to 10,240 bytes",
              "estimated DDR reads", wording.size),
    _compared("ddr_write_bytes", "integer", "estimated DDR writes, rounded in the same way",
              "estimated DDR writes", wording.size),
)  # fmt: skip
PLACE = (Column("source", "text", "the file"), Column("line", "integer", "the line, as `grep -n` counts"))

LAYERS = Table(
    "layers",
    "layer of the final network",
    "Add the artifacts folder, or a log written with debugTraceLevel 1 or more.",
    (
        SUBGRAPH,
        LAYER,
        Column("layer_type", "text", "as TIDL prints it", "type", short_name),
        Column("name", "text", "the name of the layer's output tensor", "name"),
        Column("name_may_be_cut", "boolean", "true if the name fills TIDL's 50 bytes and layer_info.txt is absent"),
        Column("data_id", "integer", "the id of the tensor that the layer produces; NA for an output layer", "data id"),
        Column("inputs", "integers", "the data ids that the layer reads, in order"),
        *_axes("in", "the first input"),
        *_axes("out", "the output"),
        _compared("macs", "integer", "TIDL's count of operations; true MACs only for convolutions and inner products",
                  "MACs", wording.macs),
        Column("step", "integer", "the layer's place in execution order; if no file gives that, in the layer table",
               "step"),
        ELEMENT_TYPE,
        _compared("weight_bits", "integer", "the width of the layer's weights, if it has any", "weight bits"),
        SCALE,
        ZERO_POINT,
        Column("range_min", "number", "the least real value seen in calibration", "least value"),
        Column("range_max", "number", "the greatest such value", "greatest value"),
        _compared("kernel_h", "integer", "kernel height; 0 for a global pooling", "kernel height"),
        _compared("kernel_w", "integer", "kernel width", "kernel width"),
        _compared("stride_h", "integer", "vertical stride", "vertical stride"),
        _compared("stride_w", "integer", "horizontal stride", "horizontal stride"),
        _compared("groups", "integer", "a convolution's groups", "groups"),
        _compared("activation", "text", "the fused activation, as TIDL names it", "activation"),
        _compared("pooling", "text", "the kind of pooling, as TIDL names it", "pooling"),
        _compared("out_bytes", "integer", "the output's size without padding; NA where its width is unknown",
                  "output size", wording.size),
        Column("live_bytes", "integer", "all tensors that are alive while the layer runs, without padding",
               "all live tensors", wording.size),
        _compared("memory_space", "text", "where the output finally lies: L2, MSMC or DDR", "output lies in"),
        EST_TIME,
        Column("est_time_share", "number", "the layer's share of the estimated time, from 0 to 1",
               "estimated share of time", wording.share),
        Column("est_peak_share", "number", "the MAC rate at the estimated cycles, as a share of one core's peak",
               "estimated share of peak", wording.share),
        Column("bound", "text", "`weights` if they stay in DDR; else `compute` or `transfer`, whichever takes longer",
               "bound by", short_label="bound"),
        *DDR_TRAFFIC,
        Column("device_cycles", "number", "cycles measured on the board: the median over inferences",
               "measured cycles", wording.whole, compared=True, short_label="cycles"),
        Column("device_time_us", "number", "the measured cycles at the given or assumed clock",
               "measured time", wording.duration),
        Column("device_peak_share", "number", "the MAC rate at the measured cycles, as a share of one core's peak",
               "measured share of peak", wording.share),
        Column("impact_factor", "number", "from TIDL's automatic search: error removed per second of added time",
               "impact factor"),
        Column("chosen_by_search", "boolean", "whether that search chose the layer for 16 bits",
               "chosen by the search", lambda chosen: "yes" if chosen else "no"),
        *PLACE,
        Column("rough_time_us", "number", "our own rough estimate from the layer's type and sizes; never TI's",
               "rough time", wording.duration),
    ),
    ("layer", "layer_type", "name", "macs", "out_c", "out_h", "out_w", "element_type", "est_time_us", "device_cycles",
     "memory_space", "out_bytes", "inputs"),
)  # fmt: skip
LAYER_IDENTITY = (*LAYERS.columns[:4], LAYERS.columns[5])
"""The columns that say which layer a row of another table is about."""
PASSES = Table(
    "passes",
    "pass: one run of the calibration program or of the network compiler",
    "Add the console log of the compile.",
    (
        Column("pass_id", "integer", "the pass's place in the compile, from 0"),
        Column("kind", "text", "search, float, fixed, compiler or inference; NA if the log does not tell"),
        SUBGRAPH,
        Column("iteration", "integer", "the calibration iteration, from 1 in every release"),
        *PLACE,
    ),
)
MEMRECS = Table(
    "memrecs",
    "memory record of one allocation; in a compile, of host emulation and not of the board",
    "Add a log written with debugTraceLevel (debug_level) 2.",
    (
        PASS_ID,
        PASS_KIND,
        Column("record", "integer", "TIDL's number"),
        Column("role", "text", "what the record holds; NA if the table's layout is not a known one"),
        _compared("memory_space", "text", "as TIDL prints it", "memory space"),
        _compared("attribute", "text", "Scratch or Persistent", "attribute"),
        Column("alignment_bytes", "integer", "the alignment asked for"),
        SIZE,
        Column("exact", "boolean", "false if the size comes from rounded KB, and so may be 5 bytes off"),
        *PLACE,
        Column("core", "integer", "the C7x core that printed the record, from 1, if the log has several"),
    ),
    ("pass_id", "pass_kind", "record", "role", "size_bytes", "attribute", "memory_space"),
)
BUFFER_SEGMENTS = Table(
    "buffer_segments",
    "section of net.bin, per run of the network compiler",
    "Add a log written with debugTraceLevel 1 or more.",
    (
        PASS_ID,
        Column("segment", "integer", "TIDL's number"),
        Column("role", "text", "what the section holds"),
        Column("offset_bytes", "integer", "where the section starts in net.bin"),
        SIZE,
        *PLACE,
    ),
)
IO_TENSORS = Table(
    "io_tensors",
    "input or output, per pass",
    "Add a log written with debugTraceLevel 1 or more.",
    (
        PASS_ID,
        PASS_KIND,
        Column("direction", "text", "input or output"),
        Column("name", "text", "the tensor's name"),
        ELEMENT_TYPE,
        Column("element_type_id", "integer", "TIDL's number for the element type"),
        SCALE,
        ZERO_POINT,
        Column("data_id", "integer", "the tensor's id"),
        Column("layout", "text", "NCHW or NHWC"),
        DIMS,
        Column("size_bytes", "integer", "the size; only nbinfo's includes padding"),
        *PLACE,
        SUBGRAPH,
    ),
    ("pass_id", "pass_kind", "direction", "name", "element_type", "scale", "dims", "zero_point", "size_bytes"),
)
PERFSIM = Table(
    "perfsim",
    "row of the perf-sim CSV, in execution order; all are estimates",
    f"Compile with 'ti_internal_nc_flag': {PERFSIM_FLAG}, and add the artifacts folder with its tempDir.",
    (
        SUBGRAPH,
        LAYER,
        EST_TIME,
        Column("est_cycles", "number", "the layer's whole cost"),
        Column("compute_cycles", "number", "computing alone"),
        Column("transfer_cycles", "number", "moving data, which overlaps with computing"),
        *DDR_TRAFFIC,
        Column("weight_bytes", "integer", "weights with padding, to a step of 10 bytes"),
        Column("input_space", "text", "where the layer's last input lies"),
        Column("output_space", "text", "where the layer's output ends up"),
        *PLACE,
    ),
)
BUFFERS = Table(
    "buffers",
    "buffer in bufinfolog",
    "Add the artifacts folder with its tempDir.",
    (
        SUBGRAPH,
        LAYER,
        Column(
            "role", "text", "in_read, in_write, out_read, out_write (the final place), wt_read, wt_write, wt_oneshot"
        ),
        Column("memory_space", "text", "L2, MSMC or DDR"),
        Column("size_bytes", "integer", "the size, with padding"),
        Column("address", "integer", "the offset in that memory space"),
        Column("accessor", "text", "CPU, DMA or DMA_ONCE"),
        *PLACE,
    ),
)
CYCLES = Table(
    "cycles",
    "layer of one inference on the board",
    "Add a board's log written with debug_level 1, or the board's perf.csv.",
    (
        SUBGRAPH,
        Column("inference", "integer", "the inference, from 0"),
        Column("layer", "integer", "the layer table's Num; without the network's files, the number as printed"),
        Column("device_cycles", "integer", "the Layer Cycles column"),
        *PLACE,
        Column("device_ddr_read_bytes", "integer", "measured at debug_level 2; other cores' traffic may be in it"),
        Column("device_ddr_write_bytes", "integer", "measured in the same way"),
    ),
)
PARAM_ERRORS = Table(
    "param_errors",
    "quantised array in paramDebug: a layer's bias, then its weights",
    "Add the artifacts folder with its tempDir.",
    (
        SUBGRAPH,
        LAYER,
        Column("mean_error", "number", "mean absolute error after quantising"),
        Column("max_error", "number", "the largest such error"),
        Column("mean_magnitude", "number", "mean magnitude of the original values"),
        Column("max_magnitude", "number", "the largest magnitude"),
        Column("scale", "number", "real = integer / scale"),
        *PLACE,
    ),
)
NODES = Table(
    "nodes",
    "node of the source model",
    "Add the source model, or the artifacts folder of an onnxruntime or TFLite compile.",
    (
        Column("node", "integer", "the node's index in the model file; without that file, in the runtime's list"),
        Column("name", "text", "the name"),
        Column("op", "text", "the operator"),
        Column("offloaded", "boolean", "whether TIDL runs the node; NA if the node was folded away, or no file tells"),
        SUBGRAPH,
        Column("layer", "integer", "the TIDL layer that the node became part of, inferred from tensor names"),
        Column("reason", "text", "why the node stays on the Arm"),
        Column("op_version", "integer", "TFLite's operator version, or the ONNX opset of its domain"),
        MODEL_GRAPH,
        Column("inputs", "texts", "the tensors that the node reads"),
        Column("outputs", "texts", "the tensors that the node produces"),
        *PLACE,
    ),
)
WEIGHTS = Table(
    "weights",
    "weight tensor of a convolution in the source model",
    "Add the source model (.onnx or .tflite).",
    (
        Column("node", "integer", "the convolution's row in `nodes`"),
        Column("name", "text", "the tensor's name"),
        DIMS,
        ELEMENT_TYPE,
        Column("size_bytes", "integer", "the size"),
        Column("constant", "boolean", "whether its values are stored in the model, and not computed"),
        Column("range_min", "number", "the least real value"),
        Column("range_max", "number", "the greatest such value"),
        CHANNEL_SPREAD,
        MODEL_GRAPH,
    ),
)
TENSORS = Table(
    "tensors",
    "tensor of TIDL's network or of the source model",
    "Add the artifacts folder or the source model.",
    (
        Column("origin", "text", "tidl or model"),
        SUBGRAPH,
        Column("data_id", "integer", "TIDL's id"),
        Column("name", "text", "the name"),
        Column("role", "text", "input, output, intermediate or constant"),
        DIMS,
        ELEMENT_TYPE,
        Column("layout", "text", "NCHW or NHWC, where a file states it"),
        Column("elements", "integer", "the product of the sizes"),
        Column("size_bytes", "integer", "the size without padding; NA where the width is unknown"),
        Column("consumers", "integer", "how many layers or nodes read the tensor"),
        Column("first_use", "integer", "the step that produces the tensor; 0 for an input"),
        Column("last_use", "integer", "the last step that reads the tensor; the very last step for an output"),
        SCALE,
        ZERO_POINT,
        MODEL_GRAPH,
    ),
    ("data_id", "name", "role", "dims", "element_type", "size_bytes", "first_use", "last_use", "consumers", "origin"),
)
OPTIONS = Table(
    "options",
    "compile option, version or device setting",
    "Add param.yaml, the import config, or a log written with debug_level 1.",
    (
        Column("name", "text", "as its file spells it"),
        _compared("value", "text", "as its file spells it", "value"),
        Column("setting", "text", "one name for all its spellings, such as `tensor_bits`"),
        *PLACE,
    ),
)
REQUESTS = Table(
    "requests",
    "name in a 16-bit list",
    "No 16-bit list is known. Add param.yaml, the import config, or a log written with debug_level 1.",
    (
        Column("name", "text", "the name asked for"),
        Column("widens", "text", "output or weights: which list has the name; NA if only the log's complaint has it"),
        Column("status", "text", "applied, no effect, matched (its width is not in the files), ignored or unknown"),
        SUBGRAPH,
        LAYER,
        *PLACE,
    ),
)
FINDINGS = Table(
    "findings",
    "distinct message or check, the first cause first",
    "Nothing is wrong with this run.",
    (
        Column("severity", "text", "error (the compile or the board's run failed), warning or info"),
        Column("code", "text", "the catalogue's stable code"),
        Column("message", "text", "the log's line, or our own statement"),
        Column("occurrences", "integer", "how often the message occurs, or how many nodes or names it covers"),
        *PLACE,
        Column("cause", "text", "what the message means"),
        Column("fix", "text", "what to try"),
        Column("sure", "text", "the evidence for the cause: TI, source, seen, user or guess; NA for our own checks"),
        Column("symptom_of", "text", "the code of the first cause, if this follows from it"),
    ),
    ("severity", "line", "message", "code", "occurrences"),
)

TABLES = {
    table.name: table
    for table in (
        LAYERS, PASSES, MEMRECS, BUFFER_SEGMENTS, IO_TENSORS, PERFSIM, BUFFERS, CYCLES, PARAM_ERRORS,
        NODES, WEIGHTS, TENSORS, OPTIONS, REQUESTS, FINDINGS,
    )
}  # fmt: skip
