# Synthetic sample, written by tidl-logparse's tests in TIDL's format. No TIDL run made it.
session:
  session_name: onnxrt
  target_device: AM62A
  runtime_options:
    tensor_bits: 8
    advanced_options:calibration_frames: 50
    advanced_options:output_feature_16bit_names_list: 'stage2/block1/reduce, stage2/block2/mix,'
    advanced_options:params_16bit_names_list: ''
