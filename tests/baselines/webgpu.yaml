nncts-baseline: 1
backends: [onnxruntime]
known:
- outcome: unsupported
  reason: the runtime or the format lacks these
  op: [ADD, BOX_WITH_NMS_LIMIT, CONCATENATION, LOCAL_RESPONSE_NORMALIZATION, LSH_PROJECTION,
    ROI_ALIGN, SPACE_TO_DEPTH, SUB]
- outcome: unsupported
  reason: no uint8
  variation: quant8
  op: [CONV_2D, DEPTHWISE_CONV_2D, RESIZE_NEAREST_NEIGHBOR, SOFTMAX, SPACE_TO_BATCH_ND,
    TRANSPOSE_CONV_2D]
- outcome: unsupported
  reason: no int8
  variation: quant8_signed
  op: [CONV_2D, DEPTHWISE_CONV_2D, SOFTMAX, TRANSPOSE_CONV_2D]
- outcome: unsupported
  reason: no per-channel weights
  variation: channelquant8
  op: [GROUPED_CONV_2D, TRANSPOSE_CONV_2D]
- outcome: unsupported
  reason: no float16
  variation: float16
  op: [CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV_2D]
