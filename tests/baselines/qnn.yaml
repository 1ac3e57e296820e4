nncts-baseline: 1
backends: [onnxruntime]
known:
- outcome: unsupported
  reason: the runtime or the format lacks these
  op: [BOX_WITH_NMS_LIMIT, IF, LESS, LSH_PROJECTION]
