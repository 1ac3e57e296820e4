nncts-baseline: 1
backends: [litert]
known:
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
- outcome: crash
  reason: TOPK_V2 (SIGFPE)
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/topk_v2.mod.py:
      topk_v2_all_inputs_as_internal: 273ff7cff1 message=killed by SIGFPE
- outcome: unsupported
  reason: ERROR
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_0/lstm3_state2.mod.py:
      lstm3_state2_all_inputs_as_internal: b368d73423
    aosp/V1_2/quantized_lstm.mod.py:
      quantized_lstm: 47c841bd1c
- outcome: unsupported
  reason: TFLite cannot express this BIDIRECTIONAL_SEQUENCE_LSTM
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/bidirectional_sequence_lstm_norm_fw_output.mod.py:
      bidirectional_sequence_lstm_norm_fw_output_blackbox_all_inputs_as_internal: 4790040a4b
- outcome: unsupported
  reason: TFLite has no operator for AXIS_ALIGNED_BBOX_TRANSFORM
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/axis_aligned_bbox_transform.mod.py:
      axis_aligned_bbox_transform_quant8_all_inputs_as_internal_2: 1ca037f56c
- outcome: unsupported
  reason: TFLite has no operator for GENERATE_PROPOSALS
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/generate_proposals.mod.py:
      generate_proposals_nhwc_all_inputs_as_internal_2: ad8116c9f1
- outcome: unsupported
  reason: TFLite has no operator for HEATMAP_MAX_KEYPOINT
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/heatmap_max_keypoint.mod.py:
      heatmap_max_keypoint_nhwc_relaxed_all_inputs_as_internal_2: d86efdbcc4
    aosp/V1_3/heatmap_max_keypoint_quant8_signed.mod.py:
      heatmap_max_keypoint_quant8_signed_nchw_quant8_signed: 7c9ae315ff
- outcome: unsupported
  reason: TFLite has no operator for ROI_POOLING
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/roi_pooling.mod.py:
      roi_pooling_nchw_2: 97ecb2bbdb
- outcome: unsupported
  reason: an operation on constants would be computed on the CPU
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/rank.mod.py:
      rank_1d_quant8_signed_all_inputs_as_internal_2: 3d1f1c301e
- outcome: unsupported
  reason: the accelerator left a node on the CPU
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_1/depthwise_conv2d_float_large_2_weights_as_inputs_relaxed.mod.py:
      depthwise_conv2d_float_large_2_weights_as_inputs_relaxed_all_inputs_as_internal: eddc212679
    aosp/V1_1/squeeze.mod.py:
      squeeze_all_tensors_as_inputs: 3672c67ada
    aosp/V1_2/argmin_3.mod.py:
      argmin_3: fae44fa426
    aosp/V1_2/batch_to_space_v1_2.mod.py:
      batch_to_space_v1_2_nchw_relaxed_2: 44a9135a11
    aosp/V1_2/expand_dims.mod.py:
      expand_dims_float16: 78f59bc5b3
    aosp/V1_2/l2_pool_v1_2.mod.py:
      l2_pool_v1_2_nchw_float16_all_inputs_as_internal: 9ac6fa68a8
    aosp/V1_2/log_softmax.mod.py:
      log_softmax_relaxed_3: 03f29e3ec4
    aosp/V1_2/prelu.mod.py:
      prelu_relaxed_all_tensors_as_inputs: 26068513ab
    aosp/V1_2/slice.mod.py:
      slice_float16_all_inputs_as_internal: b46c1085ba
      slice_float16_all_inputs_as_internal_5: d43472bb24
    aosp/V1_2/softmax_v1_2.mod.py:
      softmax_v1_2_axis_dim2_axis1_2: 54a6705330
      softmax_v1_2_axis_dim4_axis0_neg_2: 6b89fddd55
      softmax_v1_2_axis_float16_dim4_axis3_2: 4cf5acceb4
      softmax_v1_2_axis_quant8_dim2_axis1_2: 8be130b2da
      softmax_v1_2_axis_quant8_dim4_axis0_neg_2: 1f56c20138
      softmax_v1_2_axis_relaxed_dim3_axis1_neg_2: 5ee241ad53
      softmax_v1_2_relaxed_2: ebab4e563f
    aosp/V1_2/split_int32_1.mod.py:
      split_int32_1_relaxed: b8f84f663b
    aosp/V1_2/topk_v2.mod.py:
      topk_v2_relaxed_6: 27e4160c5d
    aosp/V1_2/transpose_conv2d.mod.py:
      transpose_conv2d_nchw_relu6_quant8: 829bc340f1
      transpose_conv2d_nchw_relu_relaxed: 962f48f6e4
      transpose_conv2d_nhwc_relu6: 4def97c4d5
    aosp/V1_3/conv2d_quant8_signed.mod.py:
      conv2d_quant8_signed_6: 1bdd78b546
    aosp/V1_3/expand_dims_quant8_signed.mod.py:
      expand_dims_quant8_signed_quant8_signed_4: 0918ac46ea
    aosp/V1_3/softmax_quant8_signed.mod.py:
      softmax_quant8_signed_axis_quant8_signed_dim3_axis0_neg_all_inputs_as_internal_2: c9922cd63b
      softmax_quant8_signed_quant8_signed_dim3_axis2_all_inputs_as_internal_2: d132821f49
    aosp/V1_3/transpose_conv2d_quant8_signed.mod.py:
      transpose_conv2d_quant8_signed_nhwc_channelQuant8: d1a0c05fe4
    aosp/V1_3/transpose_quant8_signed.mod.py:
      transpose_quant8_signed_nchw_relu1_quant8_signed: 0b6dd4156c
      transpose_quant8_signed_nhwc_relu1_quant8_signed_2: 862ff15554
- outcome: unsupported
  reason: the delegate left BATCH_MATMUL on the CPU
  checkout: ../../../shared/corpus
  cases:
    aosp/AIDL_V2/batch_matmul.mod.py:
      batch_matmul_LHSAdjoint_int32: 0e648fac8c
- outcome: unsupported
  reason: the delegate left CONV_2D on the CPU
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/grouped_conv2d.mod.py:
      grouped_conv2d_nchw_none_float16_all_inputs_as_internal: 352d95455c
- outcome: unsupported
  reason: the delegate left REDUCE_PROD on the CPU
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/reduce_prod.mod.py:
      reduce_prod_float16: acd905e57e
- outcome: unsupported
  reason: the delegate takes no graph whose shapes are found during the run
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/pad_all_dims.mod.py:
      pad_all_dims_all_tensors_as_inputs: 6f741c0a73
    aosp/V1_2/pad_low_rank.mod.py:
      pad_low_rank_all_tensors_as_inputs: 495af3bdda
    aosp/V1_2/pad_v2_all_dims.mod.py:
      pad_v2_all_dims_all_tensors_as_inputs_all_inputs_as_internal: bcb90ec6d6
    aosp/V1_2/pad_v2_low_rank.mod.py:
      pad_v2_low_rank_float16_all_tensors_as_inputs_all_inputs_as_internal: 43d72fb748
    aosp/V1_2/tile_1.mod.py:
      tile_1_float16_all_inputs_as_internal: 687619904a
    aosp/V1_2/tile_3.mod.py:
      tile_3_all_inputs_as_internal: 0753a984b6
