"""Source models, checked against their own libraries."""

import sys
from collections import Counter
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import pytest
import tflite
from onnx import TensorProto, helper, numpy_helper

import tidl_logparse as tl
from tests.support.reading import codes
from tests.support.samples import SAMPLES

LIGHT = sorted(Path(onnx.__file__).parent.rglob("light_*.onnx"))
WEIGHTS = np.array([-4, 2, 0.5, -0.25], dtype=np.float32).reshape(2, 2, 1, 1)


def onnx_model(batch=1):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, 2, 4, 4])] for name in "xy"]
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"], "conv"), helper.make_node("Relu", ["c"], ["y"], "relu")]
    graph = helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(WEIGHTS, "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)])


def tflite_model(offset=None):
    builder = flatbuffers.Builder(0)

    def table(kind, **fields):
        getattr(tflite, f"{kind}Start")(builder)
        for name, value in fields.items():
            getattr(tflite, f"{kind}Add{name}")(builder, value)
        return getattr(tflite, f"{kind}End")(builder)

    def tables(*offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def ints(*values):
        return builder.CreateNumpyVector(np.array(values, dtype=np.int32))

    described = (("x", (1, 4, 4, 2), 0), ("w", (2, 1, 1, 2), 1), ("y", (1, 4, 4, 2), 0))
    tensors = [
        table("Tensor", Name=builder.CreateString(name), Shape=ints(*dims), Buffer=at) for name, dims, at in described
    ]
    operator = table("Operator", Inputs=ints(0, 1, -1), Outputs=ints(2))
    graph = table("SubGraph", Tensors=tables(*tensors), Operators=tables(operator), Inputs=ints(0), Outputs=ints(2))
    stored = {"Offset": offset, "Size": 16} if offset else {"Data": builder.CreateByteVector(WEIGHTS.tobytes())}
    buffers = tables(table("Buffer"), table("Buffer", **stored))
    code = table("OperatorCode", DeprecatedBuiltinCode=3, BuiltinCode=3, Version=2)
    builder.Finish(
        table("Model", Version=3, OperatorCodes=tables(code), Subgraphs=tables(graph), Buffers=buffers), b"TFL3"
    )
    return bytes(builder.Output())


MODELS = {"a.onnx": onnx_model().SerializeToString(), "a.tflite": tflite_model()}


@pytest.mark.parametrize("path", LIGHT or [None], ids=lambda path: path and path.stem)
def test_onnxs_own_models(path):
    if path is None:
        pytest.skip("this release of onnx ships no light models")
    nodes, run = onnx.load(path).graph.node, tl.read(path)
    assert Counter(run.nodes["op"]) == Counter(node.op_type for node in nodes)
    assert list(run.weights["name"]) == [node.input[1] for node in nodes if node.op_type == "Conv"]
    assert run.weights["range_max"][~run.weights["constant"]].isna().all()


@pytest.mark.parametrize(("name", "operator"), [("a.onnx", ("Conv", 11)), ("a.tflite", ("CONV_2D", 2))])
def test_operators_and_weights(tmp_path, name, operator):
    (tmp_path / name).write_bytes(MODELS[name])
    run = tl.read(tmp_path / name)
    assert (run.verdict, *run.nodes.loc[0, ["op", "op_version"]]) == ("not_a_compile", *operator)
    figures = run.weights.loc[0, ["range_min", "range_max", "channel_spread", "size_bytes", "constant"]]
    assert list(figures) == [-4, 2, 8, 16, True]


@pytest.mark.parametrize("name", MODELS)
def test_a_damaged_model_gets_one_line(tmp_path, cli, name):
    (tmp_path / name).write_bytes(MODELS[name][:70])
    result = cli("summary", tmp_path / name)
    assert result.code == 2
    assert result.err.count("\n") == 1


def test_dynamic_shapes_are_warned_of(tmp_path):
    onnx.save(onnx_model("N"), tmp_path / "a.onnx")
    assert codes(tl.read(tmp_path / "a.onnx"), "warning") == ["dynamic-model-shape"]


@pytest.mark.parametrize(("location", "is_read"), [("w.bin", True), ("../w.bin", False), ("link.bin", False)])
def test_external_data_is_read_only_inside_the_models_folder(tmp_path, location, is_read):
    (folder := tmp_path / "model").mkdir()
    for place in (tmp_path, folder):
        WEIGHTS.tofile(place / "w.bin")
    (folder / "link.bin").symlink_to(tmp_path / "w.bin")
    model = onnx_model()
    [weights] = model.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location)
    (folder / "a.onnx").write_bytes(model.SerializeToString())
    assert tl.read(folder / "a.onnx").weights["range_min"].notna().all() == is_read


def test_a_model_of_another_run_is_not_joined(tmp_path):
    onnx.save(onnx_model(), tmp_path / "a.onnx")
    run = tl.read(SAMPLES / "8bit", tmp_path / "a.onnx")
    assert "model-mismatch" in codes(run)
    assert run.nodes["offloaded"].isna().all()


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    (tmp_path / "a.onnx").write_bytes(MODELS["a.onnx"])
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(tl.ReadError, match=r"pip install .*\[onnx\]"):
        tl.read(tmp_path / "a.onnx")


def figures_of(path):
    return list(tl.read(path).weights.loc[0, ["constant", "dims", "range_min", "range_max", "channel_spread"]])


def test_weights_behind_q_and_dq_nodes_are_rounded_and_cut_off(tmp_path):
    model = onnx_model()
    model.graph.initializer[0].name = "float"
    model.graph.initializer.extend(
        [numpy_helper.from_array(np.array(1 / 64, np.float32), "s"), numpy_helper.from_array(np.array(0, np.int8), "z")]
    )
    model.graph.node.insert(0, helper.make_node("DequantizeLinear", ["q", "s", "z"], ["w"]))
    model.graph.node.insert(0, helper.make_node("QuantizeLinear", ["float", "s", "z"], ["q"]))
    onnx.save(model, tmp_path / "a.onnx")
    assert figures_of(tmp_path / "a.onnx") == [True, (2, 2, 1, 1), -2, 127 / 64, 4]


@pytest.mark.parametrize("indices", [[0, 3], [[0, 0, 0, 0], [1, 1, 0, 0]]])
def test_sparse_weights(tmp_path, indices):
    model = onnx_model()
    model.graph.ClearField("initializer")
    parts = numpy_helper.from_array(np.array([6, 2], np.float32), "w"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, WEIGHTS.shape))
    onnx.save(model, tmp_path / "a.onnx")
    assert figures_of(tmp_path / "a.onnx") == [True, (2, 2, 1, 1), 0, 6, 3]


@pytest.mark.parametrize(("groups", "shape", "spread"), [(4, (4, 1), 25), (2, (4, 1), 12.5), (1, (2, 2), 12.5)])
def test_each_group_of_a_transposed_convolution_has_its_own_channels(tmp_path, groups, shape, spread):
    model = onnx_model()
    model.graph.node[0].CopyFrom(helper.make_node("ConvTranspose", ["x", "w"], ["c"], group=groups))
    weights = np.array([8, 2, 4, 100], np.float32).reshape(*shape, 1, 1)
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "a.onnx")
    assert figures_of(tmp_path / "a.onnx")[-1] == spread


@pytest.mark.skipif(not hasattr(tflite, "BufferAddOffset"), reason="this release of tflite knows no offsets")
def test_tflite_weights_behind_the_flatbuffer(tmp_path):
    (tmp_path / "a.tflite").write_bytes(tflite_model(offset=1024).ljust(1024, b"\0") + WEIGHTS.tobytes())
    assert figures_of(tmp_path / "a.tflite") == [True, (2, 1, 1, 2), -4, 2, 8]
