"""Real logs. They are other people's, and so are kept outside the repository."""

import csv
import os
import tarfile
from pathlib import Path

CORPUS = Path(os.environ.get("TIDL_CORPUS", Path(__file__).parents[3] / "shared" / "corpus"))
ABSENT = "the real logs are not here; set TIDL_CORPUS to their folder"


def labels(name):
    with (CORPUS / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def operator_logs():
    """The name, content and right verdicts of each of TI's operator test logs."""
    right = {row["file"]: row["right_verdicts"].split() for row in labels("operator-logs.tsv")}
    with tarfile.open(CORPUS / "operator-logs.tar.xz") as archive:
        for member in archive:
            if (name := "/".join(member.name.split("/")[-2:])) in right:
                yield name, archive.extractfile(member).read(), right[name]
