"""Where benchmarks/recording.py keeps the real TIDL's builds of our own networks."""

import tarfile
from pathlib import Path

from tests.support.samples import SAMPLES

ARCHIVE = Path(__file__).parents[1] / "simulation" / "tiny_builds.tar.xz"
WHOLE_MODELS = ARCHIVE.with_name("whole_models.tar.xz")
SAMPLE = SAMPLES / "classifier"
CONFIGS = {
    "8bit": {"calibrationOption": 7, "biasCalibrationIterations": 3},
    "power-of-two": {"quantizationStyle": 3, "calibrationOption": 64},
    "asymmetric": {"quantizationStyle": 6, "calibrationOption": 132, "biasCalibrationIterations": 3},
    "16bit": {"numParamBits": 16, "calibrationOption": 64},
    "mixed": {"calibrationOption": 64},
    "asymmetric-mixed": {"quantizationStyle": 6, "calibrationOption": 0},
}
FOLDINGS = {
    "folded": {"quantizationStyle": 2, "foldPreBnConv2D": 1},
    "unfolded": {"quantizationStyle": 2, "foldPreBnConv2D": 0},
    "asymmetric": {"quantizationStyle": 6, "foldPreBnConv2D": 1},
}


def unpacked(archive_path, root):
    with tarfile.open(archive_path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (root / member.name).parent.mkdir(parents=True, exist_ok=True)
            (root / member.name).write_bytes(archive.extractfile(member).read())
    return root
