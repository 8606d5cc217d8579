"""What a recipe makes 16-bit, and the recipes with which TIDL's result is garbage."""

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import ELTWISE, POOLING
from tidl_logparse.network.layer import Layer
from tidl_logparse.precision.lists import as_typed, safe_names
from tidl_logparse.precision.wide_layers import asked_for
from tidl_logparse.precision.widening import Barrier, Plan, Rules, failures
from tidl_logparse.run import Run
from tidl_logparse.simulation.recipe import Recipe


def plan_of(run: Run, recipe: Recipe, built: Recipe, rules: Rules, *, is_refolded: bool) -> Plan:
    """Raises ValueError for a name that no layer has, and for a recipe that TIDL ruins or refuses."""
    network = rules.network
    if recipe.is_asymmetric and not network.can_be_asymmetric:
        raise CannotAnswerError("The asymmetric style needs release 9.1 or later, and an SoC other than TDA4VM.")
    if recipe.bits == 16:
        every = frozenset(filter(rules.can_widen, network.layers))
        plan = Plan(every, every, every)
    elif recipe.widths == built.widths and not is_refolded:
        plan = _as_built(run)
    else:
        plan = rules.apply(recipe.outputs, recipe.weights)
    if harm := _harm(plan, rules, is_asymmetric=recipe.is_asymmetric):
        raise CannotAnswerError(harm)
    return plan


def _as_built(run: Run) -> Plan:
    """A layer without weights does not show that the weight list named it."""
    layers = run.network.layers
    seen_computing = [layer for layer in layers if run.network.computing_bits(layer) == 16]
    return Plan(
        outputs=frozenset(layer for layer in layers if layer.bits == 16),
        computing=frozenset(seen_computing + asked_for(run, "weights")),
        reading=frozenset(layer for layer in layers if any(producer.bits == 16 for producer in layer.producers)),
        barriers=tuple(Barrier(layer.producers[0], layer) for layer in layers if layer.is_barrier),
    )


def _harm(plan: Plan, rules: Rules, *, is_asymmetric: bool) -> str | None:
    for producer, reader in plan.barriers:
        # Any other barrier is a plain copy.
        if producer in plan.computing:
            safe = safe_names(rules.network, rules.safe(plan.outputs - {reader} | {producer}))
            return (
                f"This list gets a barrier behind {producer.name}, which computes in 16 bits. There TIDL's "
                f"result is usually garbage. The safe list is {as_typed(safe)!r}."
            )
    if split := plan.split_activations:
        return (
            f"The activation {split[0].name} has an input and an output of different widths, for which TIDL's "
            "result is garbage. Name both of its tensors in the output list, or neither."
        )
    only_in_the_weight_list = plan.computing - plan.outputs - plan.reading
    for layer in rules.network.layers:
        if layer in only_in_the_weight_list and _needs_a_16_bit_tensor(layer, is_asymmetric=is_asymmetric):
            return (
                f"The weight list names {layer.name}, which has no weights. There TIDL's result is garbage. "
                "Name that layer in the output list instead."
            )
    return next(map(str, failures(rules.network, plan, is_asymmetric=is_asymmetric)), None)


def _needs_a_16_bit_tensor(layer: Layer, *, is_asymmetric: bool) -> bool:
    """To compute in 16 bits. A symmetric Add comes to no harm without one."""
    return layer.type == POOLING or (layer.type == ELTWISE and (is_asymmetric or layer.is_sum is False))
