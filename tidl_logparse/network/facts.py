"""All that the files of one compile say, before anything is judged or tabulated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge import socs
from tidl_logparse.log import Log
from tidl_logparse.log.executions import FINAL_FIRST, Execution, PassKind
from tidl_logparse.log.settings import Settings
from tidl_logparse.network.assembly import Assumptions
from tidl_logparse.network.files import Disagreement
from tidl_logparse.network.network import Network
from tidl_logparse.network.partition import Partition
from tidl_logparse.network.requests import Request
from tidl_logparse.network.timing import Timing


@dataclass(eq=False)
class Facts:
    files: RunFiles
    left_out: list[Disagreement]
    """The files that are of another compile. No other fact rests on them."""
    assumptions: Assumptions
    log: Log
    settings: Settings
    network: Network
    partition: Partition
    listed_names: list[Request]
    timing: Timing

    @property
    def is_forecast(self) -> bool:
        return self.assumptions.forecast is not None

    @property
    def contradicts_the_named_soc(self) -> bool:
        name = self.assumptions.soc
        return name is not None and socs.named_by_user(name) not in self.network.target.socs

    def require_the_named_soc(self) -> None:
        """For an answer that the user would take to be about that SoC."""
        if self.contradicts_the_named_soc:
            named = str(self.assumptions.soc).upper()
            raise CannotAnswerError(
                f"{self.network.name} is for {self.network.target.name}, so its figures do not hold for {named}. "
                f"Compile with the tools for {named}, or leave out --soc."
            )

    def last_executions(
        self, having: Callable[[Execution], object], kinds: Sequence[PassKind | None] = FINAL_FIRST
    ) -> dict[int | None, Execution]:
        """For each subgraph, the last execution that has something, in the first kind of pass that has any."""
        executions = [execution for execution in self.log.timeline.executions if having(execution)]
        for kind in kinds:
            if of_kind := [execution for execution in executions if execution.pass_kind == kind]:
                return {self.network.subgraph_of(execution.subgraph): execution for execution in of_kind}
        return {}
