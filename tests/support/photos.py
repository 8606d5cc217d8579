"""Pictures that the sample classifier takes for photos, and the file that says how they become frames."""

import numpy as np
from PIL import Image

from tests.support.onnx_models import frames

CONFIG = """task_type: classification
preprocess:
  backend: pil
  resize: 16
  crop: 16
  data_layout: NCHW
session:
  input_mean: [114, 114, 114]
  input_scale: [0.01843, 0.01843, 0.01843]
"""


def write_photos(folder, count=64, size=16):
    (folder / "photos").mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(CONFIG.replace(": 16", f": {size}"))
    for number, frame in enumerate(frames((1, 3, size, size), count, seed=2)):
        pixels = np.rint(frame.transpose(1, 2, 0) / 0.01843 + 114).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / "photos" / f"{number:02}.png")
