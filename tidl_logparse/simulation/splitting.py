"""Splits the model at the tensors that TIDL's layers store, so that none of TIDL's graph optimiser is written again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from onnx import NodeProto

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.simulation.description import TidlLayer
from tidl_logparse.simulation.folding import fold_activation
from tidl_logparse.simulation.geometry import Stage, in_stages
from tidl_logparse.simulation.kinds import KINDS
from tidl_logparse.simulation.kinds.base import Part, SimulatedLayer
from tidl_logparse.simulation.kinds.moving import DISCRETE, InFloat
from tidl_logparse.simulation.matching import tensor_of
from tidl_logparse.simulation.model import UNBIASED, Model
from tidl_logparse.simulation.network import SimulatedNetwork

_ONLY_CARRY = {
    types.CONSTANT,
    types.CROP,
    types.DATA_CONVERT,
    *map(types.long_name, ("Reshape", "Transpose", "Flatten", "Pad")),
}
_THE_ARM = TidlLayer("on the Arm", "", None, (), (), is_fixed_point=False, is_output=True)


@dataclass(frozen=True)
class SplitModel:
    layers: list[SimulatedLayer]
    """In an order in which they can run."""
    results: list[SimulatedLayer]
    """The model's outputs; or the tensors from which a detection head or a choice of positions is computed."""

    @cached_property
    def in_float(self) -> SimulatedNetwork:
        """TIDL's layers without any rounding."""
        return SimulatedNetwork({layer: layer.exact_kernel() for layer in self.layers}, self.results)


def split_model(model: Model, layers: Sequence[TidlLayer]) -> SplitModel:
    splitter = _Splitter(model, layers)
    heads: list[SimulatedLayer] = []
    for layer in layers:
        if layer.type == types.DETECTION_OUTPUT:
            heads += splitter.sources_of(layer)[0].values()
        else:
            splitter.add(layer)
    ends = heads or [splitter.on_the_arm(name) for name in model.outputs]
    results = list({end.tensor: end for end in _continuous(splitter.made, ends) if end.inputs}.values())
    needed = set(results)
    for made in reversed(splitter.made):
        if made in needed:
            needed.update(made.inputs.values())
    if not any(made.described.is_fixed_point and made.part.work for made in needed):
        raise CannotAnswerError(f"{model.source} is not the model of this build: no output depends on its layers.")
    return SplitModel([made for made in splitter.made if made in needed], results)


def _continuous(layers: list[SimulatedLayer], ends: list[SimulatedLayer]) -> list[SimulatedLayer]:
    """Class numbers and chosen boxes have no SQNR, so the tensors that they are taken from are judged."""
    stand_ins: dict[SimulatedLayer, list[SimulatedLayer]] = {}
    for layer in layers:
        picks = any(node.op_type in DISCRETE for node in layer.part.nodes)
        if picks or any(source in stand_ins for source in layer.inputs.values()):
            sources = (source for source in layer.inputs.values() if source.inputs)
            stand_ins[layer] = [end for source in sources for end in stand_ins.get(source, [source])]
    return list(dict.fromkeys(result for end in ends for result in stand_ins.get(end, [end])))


class _Splitter:
    def __init__(self, model: Model, layers: Sequence[TidlLayer]) -> None:
        self.model = model
        self.made: list[SimulatedLayer] = []
        self._by_layer: dict[TidlLayer, SimulatedLayer] = {}
        self._tensors = set(model.tensors)
        adds = (layer for layer in layers if layer.type == types.ELTWISE)
        with_a_constant = (add for add in adds if any(source.type == types.CONSTANT for source in add.inputs))
        self._biased_later = {source for add in with_a_constant for source in add.inputs}
        cropped = (layer.inputs[0] for layer in layers if layer.type == types.CROP)
        self._with_a_border = {it for it in cropped if it.type == types.CONVOLUTION and it.name not in self._tensors}
        self._on_arm = {tensor.name: self._in_float(tensor.name, [], {}) for tensor in model.inputs}

    def on_the_arm(self, tensor: str) -> SimulatedLayer:
        nodes = self.model.nodes_between(self._on_arm, tensor)
        if nodes is None:
            raise CannotAnswerError(f"{self.model.source} is not the model of this build: it has no tensor {tensor!r}.")
        if tensor not in self._on_arm:
            self._on_arm[tensor] = self._in_float(tensor, nodes, self._on_arm)
        return self._on_arm[tensor]

    def sources_of(self, layer: TidlLayer) -> tuple[dict[str, SimulatedLayer], list[TidlLayer]]:
        """The simulated layers that a layer reads, and the layers on the way whose tensors the model lacks."""
        sources, skipped, waiting = {}, [], list(layer.inputs)
        while waiting:
            if (producer := waiting.pop(0)) in self._by_layer:
                sources[self._by_layer[producer].tensor] = self._by_layer[producer]
            elif producer not in skipped:
                skipped.append(producer)
                waiting += producer.inputs
        return sources, skipped

    def add(self, layer: TidlLayer) -> None:
        sources, skipped = self.sources_of(layer)
        tensor = layer.name if layer.name in self._tensors else tensor_of(layer, sources, self.model)
        if layer.type == types.INNER_PRODUCT and layer in self._biased_later and f"{tensor}{UNBIASED}" in self._tensors:
            tensor = f"{tensor}{UNBIASED}"
        if layer.is_input:
            source = self.on_the_arm(tensor or layer.name or "")
            tensor, sources = source.tensor, {source.tensor: source}
        elif (layer.is_output or layer.type == types.DATA_CONVERT) and len(sources) == 1 and not skipped:
            tensor = tensor or next(iter(sources))
        if layer.type == types.CONSTANT or tensor in self.model.constants:
            return
        if tensor is None or (nodes := self.model.nodes_between(sources, tensor)) is None:
            if layer.type in types.TRUE_MACS and layer not in self._with_a_border:
                raise self._misfit(layer, "no node of the model fits that layer")
            return
        if layer.is_output:
            self._on_arm[tensor] = self._in_float(tensor, nodes, sources)
            return
        # TIDL often gives a tensor's name to a Reshape or a DataConvert behind the layer that computes it.
        workers = [part for part in (*skipped[::-1], layer) if part.type not in _ONLY_CARRY or self._is_a_border(part)]
        if not (stages := in_stages(workers or [layer], nodes, self.model)):
            raise self._misfit(workers[0], "no node of the model fits that layer")
        for stage in stages[:-1]:
            earlier = self._simulated(stage, stage.nodes[-1].output[0], sources)
            sources = {earlier.tensor: earlier}
        self._by_layer[layer] = self._simulated(stages[-1], tensor, sources)

    def _is_a_border(self, layer: TidlLayer) -> bool:
        return layer.type == types.CROP and layer.inputs[0] in self._with_a_border

    def _simulated(self, stage: Stage, tensor: str, sources: Mapping[str, SimulatedLayer]) -> SimulatedLayer:
        part = Part(self.model, stage.layer, tensor, stage.nodes, sources, rewriting=stage.rewriting)
        if not (stage.layer.type == types.BATCH_NORM and stage.layer.activation.is_table):
            nodes, bounds = fold_activation(part.nodes, self.model)
            part = replace(part, nodes=nodes, bounds=bounds)
        if simulated := next(filter(None, (kind.match(part) for kind in KINDS)), None):
            return self._linked(simulated)
        work = " and ".join(node.op_type for node in part.work) or "nothing"
        raise self._misfit(stage.layer, f"the model has {work} there")

    def _misfit(self, layer: TidlLayer, reason: str) -> CannotAnswerError:
        return CannotAnswerError(
            f"{self.model.source} does not fit this build at layer {layer.label} ({layer.name or layer.type}), so "
            f"there is no figure: {reason}. Give the file that was compiled. If this is that file, then TIDL has "
            "rewritten the layer in a way that the simulation does not follow."
        )

    def _in_float(self, tensor: str, nodes: list[NodeProto], sources: Mapping[str, SimulatedLayer]) -> SimulatedLayer:
        return self._linked(InFloat(Part(self.model, _THE_ARM, tensor, nodes, sources)))

    def _linked(self, layer: SimulatedLayer) -> SimulatedLayer:
        for source in layer.inputs.values():
            if source.tensor in self.model.constants and not source.inputs:
                self.made.append(source)
            source.readers.append(layer)
        self.made.append(layer)
        return layer
