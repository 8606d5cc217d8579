"""One trial of the advice: follow it in the simulation, and set it against two other lists."""

import random
from dataclasses import dataclass

import tidl_logparse as tl
from tests.support.artifacts import write_artifacts
from tests.support.simulation import Simulation

BUDGET = 0.5


@dataclass
class Trial:
    planted: set
    ranked_first: set
    sqnr_db: dict
    """At the network's output, by list."""


def try_the_advice(seed, folder):
    simulation = Simulation(seed)
    build = simulation.build()
    run = tl.read(write_artifacts(folder / "build", build))
    errors = tl.compare_traces(
        run, simulation.write_dumps(folder / "float"), simulation.write_dumps(folder / "fixed", build)
    )
    suggestion = tl.suggest(run, errors, BUDGET)
    names = [build.layers[at].name for at in simulation.convolutions]
    by_chance = []
    for name in random.Random(seed).sample(names, len(names)):
        if tl.widening_cost(run, [*by_chance, name]).mac_share <= suggestion.cost.mac_share:
            by_chance.append(name)
    lists = {"none": [], "first and last": [names[0], names[-1]], "random": by_chance, "suggested": suggestion.outputs}
    sqnr_db = {key: simulation.output_sqnr_db(set(tl.widen(run, names)["data_id"])) for key, names in lists.items()}
    return Trial(set(simulation.planted), set(suggestion.ranking["data_id"][: len(simulation.planted)]), sqnr_db)
