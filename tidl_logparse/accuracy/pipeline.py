"""What TI's wrappers keep beside a build: the preprocessing, the task and the calibration frames."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tidl_grammars.cleaning import plain_lines
from tidl_grammars.files import benchmark_yaml
from tidl_logparse.errors import ReadError
from tidl_logparse.run import Run

RUNTIME_FRAMES = "calib_raw_data.bin"


class Pipeline(NamedTuple):
    """The blocks of a param.yaml or a config.yaml."""

    source: str = ""
    preprocess: Mapping[str, Any] = {}
    session: Mapping[str, Any] = {}
    postprocess: Mapping[str, Any] = {}
    task_type: str = ""


def pipeline_of(run: Run) -> Pipeline:
    """A file that the user names goes first. result.yaml only repeats param.yaml."""
    files = [parsed.file for parsed in run.files.of_kind(benchmark_yaml.FORMAT)]
    files.sort(key=lambda file: (file.source not in run.files.named, file.name != "param.yaml"))
    pipelines = []
    for file in files:
        try:
            blocks = yaml.safe_load(plain_lines(file.text("utf-8")))
        except yaml.YAMLError as error:
            raise ReadError(f"{file.source}: it is not plain YAML: {error}") from error
        mappings = (blocks.get(name) for name in ("preprocess", "session", "postprocess"))
        preprocess, session, postprocess = (block if isinstance(block, dict) else {} for block in mappings)
        pipelines.append(Pipeline(file.source, preprocess, session, postprocess, str(blocks.get("task_type") or "")))
    preprocessing = next((pipeline for pipeline in pipelines if pipeline.preprocess), Pipeline())
    judging = next((pipeline for pipeline in pipelines if pipeline.task_type), preprocessing)
    return preprocessing._replace(postprocess=judging.postprocess, task_type=judging.task_type)


def calibration_file(run: Run) -> Path | None:
    """The frames that the runtime left for the first subgraph."""
    files = run.network.files.get(0)
    if not (files and files.net_bin):
        return None
    net = Path(files.net_bin.source)
    own_name = re.sub(r"tidl_net.*", RUNTIME_FRAMES, net.name)
    places = (folder / name for folder in (net.parent / "tempDir", net.parent) for name in (own_name, RUNTIME_FRAMES))
    return next(filter(os.path.isfile, places), None)
