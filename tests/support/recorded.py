"""Where benchmarks/recording.py keeps the real TIDL's builds of our own networks."""

from pathlib import Path

from tests.support.samples import SAMPLES

ARCHIVE = Path(__file__).parents[1] / "simulation" / "tiny_builds.tar.xz"
SAMPLE = SAMPLES / "classifier"
CONFIGS = {
    "8bit": {"calibrationOption": 7, "biasCalibrationIterations": 3},
    "power-of-two": {"quantizationStyle": 3, "calibrationOption": 64},
    "asymmetric": {"quantizationStyle": 6, "calibrationOption": 132, "biasCalibrationIterations": 3},
    "16bit": {"numParamBits": 16, "calibrationOption": 64},
    "mixed": {"calibrationOption": 64},
    "asymmetric-mixed": {"quantizationStyle": 6, "calibrationOption": 0},
}
