"""The layers that a build would have with other options, where those options make TIDL fold other layers.

The symmetric styles fold a BatchNorm into the convolution behind it. A model's own normalisation of its input is such a
BatchNorm, and so is any Add or Mul with a constant for each channel. The asymmetric style folds a MatMul's bias.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from tidl_logparse.knowledge.layer_types import BATCH_NORM, CONSTANT, CONVOLUTION, INNER_PRODUCT
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.subgraph import Subgraph

_OF_THE_RESULT = ("name", "data_id", "activation")


def foldable(network: Network) -> list[Layer]:
    plain = (layer for layer in network.layers if layer.type == BATCH_NORM and layer.activation_name == "NoAct")
    return [layer for layer in plain if [reader.type for reader in layer.readers] == [CONVOLUTION]]


def folded(network: Network) -> Network:
    gone = foldable(network)

    def without_batch_norm(layer: Layer) -> list[Layer]:
        inputs = next((source.inputs for source in layer.producers if source in gone), layer.inputs)
        return [] if layer in gone else [replace(layer, inputs=inputs)]

    return _relinked(network, without_batch_norm) if gone else network


def unfolded(network: Network, tensors: Mapping[Layer, str]) -> Network:
    """`tensors` names what each of some convolutions reads in the model. A new layer has its reader's number."""

    def with_batch_norm(layer: Layer) -> list[Layer]:
        if layer not in tensors:
            return [layer]
        unused_id = -1 - layer.number
        batch_norm = Layer(
            layer.number, layer.source, layer.line, BATCH_NORM, tensors[layer],
            subgraph=layer.subgraph, data_id=unused_id, inputs=layer.inputs,
            in_shape=layer.in_shape, out_shape=layer.in_shape, macs=layer.in_shape.elements,
            is_described=True, element_type=layer.element_type, activation="TIDL_NoAct", est_time_us=0,
        )  # fmt: skip
        return [batch_norm, replace(layer, inputs=(unused_id,))]

    return _relinked(network, with_batch_norm) if tensors else network


def with_merged_biases(network: Network) -> Network:
    adds = {add.producers[0]: add for add in network.layers if _is_a_bias(add)}

    def merged(layer: Layer) -> list[Layer]:
        if _is_a_bias(layer):
            product = layer.producers[0]
            return [replace(product, number=layer.number, **{fact: getattr(layer, fact) for fact in _OF_THE_RESULT})]
        return [] if layer in adds else [layer]

    return _relinked(network, merged) if adds else network


def _is_a_bias(add: Layer) -> bool:
    if not add.is_sum or [source.type for source in add.producers] != [INNER_PRODUCT, CONSTANT]:
        return False
    product, bias = add.producers
    has_weights = any(source.type == CONSTANT for source in product.producers)
    return has_weights and product.readers == [add] and bias.out_shape.elements == product.out_shape.w


def _relinked(network: Network, in_place_of: Callable[[Layer], list[Layer]]) -> Network:
    def anew(subgraph: Subgraph) -> Subgraph:
        layers = [replace(new, producers=[], readers=[]) for layer in subgraph.layers for new in in_place_of(layer)]
        return replace(subgraph, layers=layers, broken_links=[])

    return replace(network, subgraphs=list(map(anew, network.subgraphs)))
