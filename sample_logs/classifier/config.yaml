task_type: classification
preprocess:
  backend: pil
  resize: 16
  crop: 16
  data_layout: NCHW
session:
  input_mean: [114, 114, 114]
  input_scale: [0.01843, 0.01843, 0.01843]
