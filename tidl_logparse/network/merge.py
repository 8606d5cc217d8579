"""The one place where the files' statements become layers, and where two files are found to disagree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from math import isclose
from typing import Any

from tidl_grammars.records import Entry
from tidl_logparse.knowledge.element_types import bits_of, size_bytes
from tidl_logparse.network.files import Disagreement
from tidl_logparse.network.layer import Layer, Shape
from tidl_logparse.network.network import as_in_table
from tidl_logparse.network.statement import Claim, Covers, Name, Statement
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.wording import apart, cell, duration

_LAYER_FIELDS = {entry.name for entry in fields(Layer)}
_IN_WORDS = {
    "type": "type",
    "inputs": "inputs",
    "name": "name",
    "dims": "output shape",
    "elements": "number of values",
    "channels_and_width": "channels and width",
    "convolution_macs": "MACs",
    "element_type": "element type",
    "bits": "width in bits",
    "weight_bits": "weight bits",
}


@dataclass
class _Draft:
    """A layer while the files are added."""

    source: str
    line: int | None
    facts: dict[str, Any] = field(default_factory=dict)
    checked: dict[str, Entry[Any]] = field(default_factory=dict)
    """The values that later files are held to, each with its place."""

    def add(self, claim: Claim, source: str) -> None:
        for key, value in claim.checked.items():
            if value is not None and key not in self.checked:
                self.checked[key] = Entry(source, claim.line or 0, value)
        for key, value in (*claim.checked.items(), *claim.details.items()):
            known = self.facts.get(key)
            if known is None or (key == "name" and _completes(value, known)):
                self.facts[key] = value


def merge(
    number: int, statements: Iterable[Statement], assumed_bits: int | None = None, name: str | None = None
) -> tuple[Subgraph, list[Disagreement]]:
    """The first statement of a fact wins. A statement that contradicts an earlier one is left out whole."""
    drafts: dict[int, _Draft] = {}
    whole: dict[str, Entry[Any]] = {}
    accepted: list[Statement] = []
    disagreements = []
    for statement in statements:
        claims = _by_number(statement, drafts)
        complete = next((earlier for earlier in accepted if earlier.is_complete), None)
        if disagreement := next(_contradictions(statement, claims, drafts, whole, complete), None):
            disagreements.append(disagreement)
            continue
        accepted.append(statement)
        for key, claim in claims.items():
            if key not in drafts and statement.covers is not Covers.SOME:
                drafts[key] = _Draft(statement.source, claim.line)
            if key in drafts:
                drafts[key].add(claim, statement.source)
        for fact, value in statement.whole.items():
            if value is not None:
                whole.setdefault(fact, Entry(statement.source, 0, value))
    totals = {fact: entry.record for fact, entry in whole.items()}
    _name_the_outputs(drafts)
    chosen_names = totals.pop("chosen_names", None)
    layers = [_frozen(number, key, drafts[key], assumed_bits, chosen_names) for key in sorted(drafts)]
    is_complete = any(statement.is_complete for statement in accepted)
    return Subgraph(number, layers, is_complete, name, accepted, **totals), disagreements


def _by_number(statement: Statement, drafts: dict[int, _Draft]) -> dict[int, Claim]:
    """Unless a layer table says otherwise, TIDL numbers a layer like the tensor that it produces."""
    numbers = {_data_id(key, draft): key for key, draft in drafts.items()} if statement.by_data_id else {}
    claims = {numbers.get(claim.key, claim.key): claim for claim in statement.claims if claim.key is not None}
    if not drafts:
        # Output layers come last in the table, wherever net.bin has them.
        outputs = (claim for claim in statement.claims if claim.key is None)
        claims |= dict(enumerate(outputs, max(claims, default=0) + 1))
    return claims


def _data_id(number: int, draft: _Draft) -> int | None:
    return None if draft.facts.get("is_output") else int(draft.facts.get("data_id", number))


def _contradictions(
    statement: Statement,
    claims: dict[int, Claim],
    drafts: dict[int, _Draft],
    whole: dict[str, Entry[Any]],
    complete: Statement | None,
) -> Iterator[Disagreement]:
    source = statement.source
    if statement.is_complete and (unknown := drafts.keys() - claims.keys()):
        counts = str(len(claims)), str(max(len(drafts), max(unknown) + 1))
        yield Disagreement(source, None, drafts[min(unknown)].source, "the number of layers", counts)
    # For a detection head, the stand-alone importer adds the output layer only after it has printed the table.
    lacks_outputs = not any(draft.facts.get("is_output") for draft in drafts.values())
    for number, claim in claims.items():
        if number not in drafts:
            if complete and claim.checked and not (lacks_outputs and claim.details.get("is_output")):
                yield Disagreement(source, claim.line, complete.source, f"whether there is a layer {number}")
            continue
        for key, value in claim.checked.items():
            known = drafts[number].checked.get(key)
            if known and value is not None and not _agree(value, known.record):
                values = _shown(value), _shown(known.record)
                yield Disagreement(source, claim.line, known.source, f"the {_IN_WORDS[key]} of layer {number}", values)
    time_us, known = statement.whole.get("est_time_us"), whole.get("est_time_us")
    if time_us and known and not isclose(time_us, known.record, rel_tol=0.01, abs_tol=1):
        yield Disagreement(source, None, known.source, "the estimated time", apart(duration, time_us, known.record))


def _agree(a: object, b: object) -> bool:
    if not (isinstance(a, Name) and isinstance(b, Name)):
        return a == b
    # A cut may fall into the middle of a character, and a paste changes spaces.
    shorter, longer = sorted((" ".join(name.text.strip("\ufffd").split()) for name in (a, b)), key=len)
    return shorter in longer


def _completes(name: Name | None, known: Name) -> bool:
    is_whole = name is not None and not name.may_be_cut
    return is_whole and (known.may_be_cut or not known.text) and _agree(name, known)


def _shown(value: object) -> str:
    return repr(value.text) if isinstance(value, Name) else cell(value) or "none"


def _name_the_outputs(drafts: dict[int, _Draft]) -> None:
    """An output layer has the name of the tensor that it marks."""
    names = {_data_id(key, draft): draft.facts.get("name") for key, draft in drafts.items()}
    for facts in (draft.facts for draft in drafts.values()):
        if facts.get("is_output") and facts.get("inputs") and (name := names.get(facts["inputs"][0])):
            known = facts.get("name") or Name("", may_be_cut=True)
            if known.may_be_cut and name.text.endswith(known.text):
                facts["name"] = name


def _frozen(
    subgraph: int, number: int, draft: _Draft, assumed_bits: int | None, chosen_names: Sequence[str] | None
) -> Layer:
    facts = {key: value for key, value in draft.facts.items() if key in _LAYER_FIELDS and value is not None}
    facts["name"], facts["name_may_be_cut"] = facts.get("name", (None, False))
    facts["data_id"] = _data_id(number, draft)
    if facts.get("is_output"):
        facts.pop("memory_space", None)
    elif chosen_names is not None:
        facts["chosen_by_search"] = any(facts["name"] in (name, as_in_table(name)) for name in chosen_names)
    bits = bits_of(facts.get("element_type")) or assumed_bits
    facts["out_bytes"] = size_bytes(facts.get("out_shape", Shape()).dims, bits)
    return Layer(number, draft.source, draft.line, subgraph=subgraph, **facts)
