"""A console log, cut into its compiles."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from tidl_grammars.console.banners import Banner, Mark, ModelCheck
from tidl_grammars.console.layer_table import LayerCount
from tidl_grammars.console.offload import Offload
from tidl_grammars.records import Entry, Option
from tidl_logparse.log.messages import KnownMessage, known_messages
from tidl_logparse.log.milestones import Milestones

_CAN_BEGIN_A_COMPILE = {Banner, Offload, Option, LayerCount, ModelCheck}


class CompileLog(Milestones):
    """The log of one compile, with what its messages mean."""

    @classmethod
    def of(cls, entries: Iterable[Entry[object]]) -> "CompileLog":
        log = cls()
        for entry in entries:
            log.add(entry)
        return log

    @cached_property
    def messages(self) -> list[KnownMessage]:
        return known_messages(self)


def split_compiles(entries: Sequence[Entry[Any]]) -> list[CompileLog]:
    """At least one compile, which is empty if there is no log."""
    banners = ((index, entry.record) for index, entry in enumerate(entries) if type(entry.record) is Banner)
    last_closing = max((index for index, banner in banners if banner.mark is Mark.ALL_IMPORTED), default=0)
    compiles = [CompileLog()]
    for index, entry in enumerate(entries):
        can_begin = type(entry.record) in _CAN_BEGIN_A_COMPILE
        if can_begin and compiles[-1].is_over_before(entry.record, closing_follows=index < last_closing):
            compiles.append(CompileLog())
        compiles[-1].add(entry)
    return compiles
