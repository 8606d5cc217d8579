"""Logs of ordinary mistakes, and TIDL's own messages, against what a user must learn from them."""

import csv
import re

import pytest

import tidl_logparse as tl
from tests.support.console import SUCCESS, runtime_log
from tests.support.corpus import CORPUS, labels
from tests.support.reading import read_text
from tidl_logparse.knowledge.catalogue import kinds

MESSAGES = CORPUS.parent / "messages.tsv"
PARSING_ENDS = "============================= [Parsing Completed]"


@pytest.mark.parametrize("folder", ["trouble", "more-trouble", "tidl-runs/failures"])
def test_each_log_gets_its_verdict_its_first_error_and_fitting_advice(corpus, folder):
    for row in labels(f"{folder}/EXPECTED.tsv"):
        run = tl.read(corpus / folder / row["file"])
        errors = run.findings["line"][run.findings["severity"] == "error"].dropna()
        text = " ".join(run.findings[["message", "cause", "fix"]].fillna("").to_numpy().ravel()).lower()
        assert run.verdict == row["verdict"], row
        assert row["first_error_line"] in ("any", str(min(errors, default="none"))), row
        assert re.search(row["must_say"], text), row
        assert not re.search(row["must_not_say"] or "(?!)", text), row


def log_with(row):
    text = re.sub("%l?d", "7", row["format"]).replace("%08X", "20250821").replace("%s", "conv")
    form = row["printed_as"]
    line = f"[TIDL Import]  {form[9:]}: {text} -- [{row['source_file']}, 1]" if form.startswith("importer") else text
    if form == "reason":
        line = f"| Node | Node Name | Reason |\n| Op | name | {text.rpartition(':')[2]} |"
    if row["phase"] in ("load", "run"):
        return f"APP: Init ... !!!\n{line}\n"
    if row["phase"] in ("options", "parse"):
        return runtime_log(9).replace(PARSING_ENDS, f"{line}\n{PARSING_ENDS}")
    return runtime_log(9).replace(SUCCESS, f"{line}\n{SUCCESS}")


@pytest.mark.skipif(not MESSAGES.exists(), reason="the list of TIDL's messages is not beside the real logs")
def test_each_of_tidls_messages_has_its_own_finding_and_its_effect(corpus):
    with MESSAGES.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(rows) == 168
    for row in rows:
        run = read_text(log_with(row))
        own, *others = [*run.findings[run.findings["code"] != "nodes-on-arm"].itertuples(), None]
        assert others == [None], row
        effect = row["effect"].removesuffix(" (symptom)")
        verdict = {"fatal": "failed", "PC only": "pc_only"}.get(effect, "compiled")
        if row["phase"] in ("load", "run"):
            verdict = "arm_only" if effect == "falls back to Arm" else "not_a_compile"
        severity = {"fatal": "error", "harmless": "info"}.get(effect, "warning")
        severity = "info" if own.code == "post-processing-on-arm" else severity
        assert run.verdict == verdict, row
        assert own.severity == severity, row
        assert not kinds()[own.code].generic, row
        assert kinds()[own.code].symptom or not row["effect"].endswith("(symptom)"), row


def test_a_packaged_models_options_disagree_with_its_result(real):
    findings = real("midas-am62a-9.0-mixed").findings.set_index("code")
    assert "calibration_frames is 1 and 25" in findings["message"]["options-disagree"]
