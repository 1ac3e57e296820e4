nncts-baseline: 1
backends: [litert]
known:
- outcome: flaky
  reason: TFLite does not define these casts
  name: cast_*quant8*
- outcome: unsupported
  reason: the runtime or the format lacks these
  op: [BIDIRECTIONAL_SEQUENCE_RNN, BOX_WITH_NMS_LIMIT, DENSIFY, FULLY_CONNECTED, IF,
    L2_NORMALIZATION, LOCAL_RESPONSE_NORMALIZATION, LSH_PROJECTION, MIRROR_PAD, ROI_ALIGN,
    SPACE_TO_BATCH_ND, UNIDIRECTIONAL_SEQUENCE_LSTM, WHILE]
- outcome: unsupported
  reason: no float16
  variation: float16
  op: [CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV_2D]
- outcome: unsupported
  reason: only with constant parameters
  variation: all_tensors_as_inputs
  op: [CONV_2D, DEPTHWISE_CONV_2D, GROUPED_CONV_2D, STRIDED_SLICE, TRANSPOSE_CONV_2D]
