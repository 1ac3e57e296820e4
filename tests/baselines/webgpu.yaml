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
- outcome: unsupported
  reason: ONNX Runtime does not support this Add
  checkout: ../../../shared/corpus
  cases:
    aosp/AIDL_V3/mirror_pad.mod.py:
      mirror_pad_three_symmetric_float16_all_inputs_as_internal: ed484a5597
    aosp/V1_2/cast.mod.py:
      cast_float16_to_quant8_overflow_all_inputs_as_internal: c17a3881f8
    aosp/V1_2/floor_float16.mod.py:
      floor_float16_all_inputs_as_internal: 3ed6bf5bf7
    aosp/V1_2/grouped_conv2d.mod.py:
      grouped_conv2d_nchw_relu_float16_all_tensors_as_inputs_all_inputs_as_internal: 32fa765c31
    aosp/V1_2/l2_normalization_axis.mod.py:
      l2_normalization_axis_dim2_axis0_float16_all_inputs_as_internal: ff8f9ba016
    aosp/V1_2/l2_pool_v1_2.mod.py:
      l2_pool_v1_2_nchw_float16_all_inputs_as_internal: 9ac6fa68a8
    aosp/V1_2/pad_v2_low_rank.mod.py:
      pad_v2_low_rank_float16_all_tensors_as_inputs_all_inputs_as_internal: 43d72fb748
    aosp/V1_2/resize_bilinear_v1_2.mod.py:
      resize_bilinear_v1_2_scale_float16_all_inputs_as_internal: 370753bb58
    aosp/V1_2/slice.mod.py:
      slice_float16_all_inputs_as_internal: b46c1085ba
    aosp/V1_2/space_to_batch_v1_2.mod.py:
      space_to_batch_v1_2_nchw_float16_all_inputs_as_internal_4: b4c162b3e4
      space_to_batch_v1_2_nchw_float16_all_tensors_as_inputs_all_inputs_as_internal_3: 5db177d94e
    aosp/V1_2/tile_1.mod.py:
      tile_1_float16_all_inputs_as_internal: 687619904a
    aosp/V1_3/elu.mod.py:
      elu_alpha01_float16_all_inputs_as_internal: f9c1b9da7b
    aosp/V1_3/resize_bilinear_v1_3.mod.py:
      resize_bilinear_v1_3_align_corners_2x2_to_3x3_float16_all_inputs_as_internal: 36cdb7ede9
- outcome: unsupported
  reason: ONNX Runtime does not support this AveragePool
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/avg_pool_v1_2.mod.py:
      avg_pool_v1_2_nhwc_float16_3: b87a343bc6
- outcome: unsupported
  reason: ONNX Runtime does not support this Cast
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/cast.mod.py:
      cast_float32_to_float16_relaxed: a8d7d23d28
- outcome: unsupported
  reason: ONNX Runtime does not support this Gather
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/gather.mod.py:
      gather_float16_3: 3cdfb04065
- outcome: unsupported
  reason: ONNX Runtime does not support this Gemm
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/fully_connected_v1_2.mod.py:
      fully_connected_v1_2_float16: ece09acd26
- outcome: unsupported
  reason: ONNX Runtime does not support this Max
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/maximum.mod.py:
      maximum_simple_float16: 167378236b
- outcome: unsupported
  reason: ONNX Runtime does not support this ReduceMax
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/softmax_v1_2.mod.py:
      softmax_v1_2_axis_float16_dim4_axis3_2: 4cf5acceb4
- outcome: unsupported
  reason: ONNX Runtime does not support this ReduceProd
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/reduce_prod.mod.py:
      reduce_prod_float16: acd905e57e
- outcome: unsupported
  reason: ONNX Runtime does not support this Resize
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/resize_nearest_neighbor.mod.py:
      resize_nearest_neighbor_shape_nchw_float16_6: 059cd01c68
- outcome: unsupported
  reason: ONNX Runtime does not support this Softmax
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/softmax_v1_2.mod.py:
      softmax_v1_2_axis_float16_dim3_axis1_neg: 64b0cb280c
- outcome: unsupported
  reason: ONNX Runtime does not support this Transpose
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/channel_shuffle.mod.py:
      channel_shuffle_float16_dim3_axis1: 52b05f7d88
    aosp/V1_2/resize_nearest_neighbor.mod.py:
      resize_nearest_neighbor_scale_nhwc_float16_2: a2326e8621
- outcome: unsupported
  reason: ONNX Runtime does not support this model
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/grouped_conv2d.mod.py:
      grouped_conv2d_nchw_none_float16_all_inputs_as_internal: 352d95455c
- outcome: unsupported
  reason: ONNX has no operator for AXIS_ALIGNED_BBOX_TRANSFORM
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/axis_aligned_bbox_transform.mod.py:
      axis_aligned_bbox_transform_quant8_all_inputs_as_internal_2: 1ca037f56c
- outcome: unsupported
  reason: ONNX has no operator for GENERATE_PROPOSALS
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/generate_proposals.mod.py:
      generate_proposals_nhwc_all_inputs_as_internal_2: ad8116c9f1
- outcome: unsupported
  reason: ONNX has no operator for HEATMAP_MAX_KEYPOINT
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/heatmap_max_keypoint.mod.py:
      heatmap_max_keypoint_nhwc_relaxed_all_inputs_as_internal_2: d86efdbcc4
    aosp/V1_3/heatmap_max_keypoint_quant8_signed.mod.py:
      heatmap_max_keypoint_quant8_signed_nchw_quant8_signed: 7c9ae315ff
- outcome: unsupported
  reason: ONNX has no operator for QUANTIZED_16BIT_LSTM
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/quantized_lstm.mod.py:
      quantized_lstm: 47c841bd1c
- outcome: unsupported
  reason: an operation on constants would be computed on the CPU
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/rank.mod.py:
      rank_1d_quant8_signed_all_inputs_as_internal_2: 3d1f1c301e
- outcome: unsupported
  reason: the provider left a node on the CPU
  checkout: ../../../shared/corpus
  cases:
    aosp/AIDL_V2/batch_matmul.mod.py:
      batch_matmul_LHSAdjoint_int32: 0e648fac8c
    aosp/AIDL_V2/pack.mod.py:
      pack_FLOAT32_binary_axis0_quant8_asymm_all_inputs_as_internal: 7ec056dd1a
    aosp/AIDL_V3/mirror_pad.mod.py:
      mirror_pad_one_symmetric_quant8_asymm_signed_all_inputs_as_internal: bc2fcdf34c
    aosp/AIDL_V3/mirror_pad_tensorflow.mod.py:
      mirror_pad_tensorflow_mode_reflect_quant8_asymm_signed_all_inputs_as_internal: e747993f9d
    aosp/AIDL_V3/reverse.mod.py:
      reverse_dim3_axis1_quant8_asymm_all_inputs_as_internal: 804efd29e8
    aosp/V1_0/depth_to_space_quant8_2.mod.py:
      depth_to_space_quant8_2: 230f694c2d
    aosp/V1_0/relu6_quant8_1.mod.py:
      relu6_quant8_1_all_inputs_as_internal_2: 649a8232e2
    aosp/V1_0/relu_quant8_1.mod.py:
      relu_quant8_1: e16dc6a199
    aosp/V1_1/strided_slice_quant8_7.mod.py:
      strided_slice_quant8_7_all_tensors_as_inputs_all_inputs_as_internal: 247862c836
    aosp/V1_1/strided_slice_quant8_9.mod.py:
      strided_slice_quant8_9: 8741e06485
    aosp/V1_1/transpose_quant8_1.mod.py:
      transpose_quant8_1: 47e121475e
    aosp/V1_2/argmin_3.mod.py:
      argmin_3: fae44fa426
    aosp/V1_2/avg_pool_v1_2.mod.py:
      avg_pool_v1_2_nhwc_quant8: a8b83b3d94
    aosp/V1_2/channel_shuffle.mod.py:
      channel_shuffle_quant8_dim2_axis0_neg: 1fa2fe00eb
      channel_shuffle_quant8_dim4_axis0: 45a5df8089
    aosp/V1_2/depth_to_space_v1_2.mod.py:
      depth_to_space_v1_2_nhwc_quant8_all_inputs_as_internal_2: 2c873d2bfc
    aosp/V1_2/depthwise_conv2d_per_channel.mod.py:
      depthwise_conv2d_per_channel_layout_nhwc_all_tensors_as_inputs_all_inputs_as_internal: 904934cefb
    aosp/V1_2/depthwise_conv2d_v1_2.mod.py:
      depthwise_conv2d_v1_2_nchw_channelQuant8_all_inputs_as_internal_2: 629ce8ae15
    aosp/V1_2/l2_normalization_axis.mod.py:
      l2_normalization_axis_dim3_axis1_quant8_all_inputs_as_internal: 4a03e9addb
    aosp/V1_2/log_softmax.mod.py:
      log_softmax_relaxed_3: 03f29e3ec4
    aosp/V1_2/max_pool_v1_2.mod.py:
      max_pool_v1_2_nhwc_quant8_all_inputs_as_internal_2: f6d92b7b3c
    aosp/V1_2/quantize.mod.py:
      quantize_quant8_all_inputs_as_internal_6: 7fc438c84c
    aosp/V1_2/resize_bilinear_v1_2.mod.py:
      resize_bilinear_v1_2_shape_nhwc_quant8_all_inputs_as_internal_2: dabe581063
    aosp/V1_2/roi_pooling.mod.py:
      roi_pooling_nchw_2: 97ecb2bbdb
    aosp/V1_2/slice.mod.py:
      slice_float16_all_inputs_as_internal_5: d43472bb24
    aosp/V1_2/topk_v2.mod.py:
      topk_v2_all_inputs_as_internal: 273ff7cff1
      topk_v2_relaxed_6: 27e4160c5d
    aosp/V1_3/avg_pool_quant8_signed.mod.py:
      avg_pool_quant8_signed_3: 812fa47d78
    aosp/V1_3/channel_shuffle_quant8_signed.mod.py:
      channel_shuffle_quant8_signed_quant8_signed_dim3_axis2_neg: 5e65aeca5d
    aosp/V1_3/conv2d_quant8_signed.mod.py:
      conv2d_quant8_signed_large_nchw_channelQuant8: 99eb291ff7
      conv2d_quant8_signed_nhwc_channelQuant8: 4298a78fc5
    aosp/V1_3/dequantize_quant8_signed.mod.py:
      dequantize_quant8_signed_2d_quant8_asymm_relaxed_all_inputs_as_internal: 738af05303
    aosp/V1_3/expand_dims_quant8_signed.mod.py:
      expand_dims_quant8_signed_quant8_signed_4: 0918ac46ea
    aosp/V1_3/fully_connected_quant8_signed.mod.py:
      fully_connected_quant8_signed_5: 22fa09fa19
    aosp/V1_3/gather_quant8_signed.mod.py:
      gather_quant8_signed_quant8_signed_all_inputs_as_internal_8: a897298170
    aosp/V1_3/greater_quant8_signed.mod.py:
      greater_quant8_signed_quantized_different_scale_all_inputs_as_internal: 75a4c7560b
    aosp/V1_3/grouped_conv2d_quant8_signed.mod.py:
      grouped_conv2d_quant8_signed_large_nchw_quant8_signed_all_inputs_as_internal: 36edda7125
      grouped_conv2d_quant8_signed_nhwc_relu_quant8_signed_all_inputs_as_internal: 0543c5d3f0
    aosp/V1_3/l2_normalization_quant8_signed.mod.py:
      l2_normalization_quant8_signed_dim2_axis0_neg_quant8_signed: a24205d82e
      l2_normalization_quant8_signed_dim4_axis0_quant8_signed: b365fbba01
    aosp/V1_3/less_equal_quant8_signed.mod.py:
      less_equal_quant8_signed_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: 35a484a0b7
    aosp/V1_3/max_pool_quant8_signed.mod.py:
      max_pool_quant8_signed_4: 9d7145499f
    aosp/V1_3/pad_quant8_signed.mod.py:
      pad_quant8_signed_4: fde7950a2a
    aosp/V1_3/quantize_quant8_signed.mod.py:
      quantize_quant8_signed_quant8_signed_3: 8ebb03dec0
    aosp/V1_3/reduce_max_quant8_signed.mod.py:
      reduce_max_quant8_signed_quant8_signed_2: b4101861b1
    aosp/V1_3/relu1_quant8_signed.mod.py:
      relu1_quant8_signed_2: 9eb7a23533
    aosp/V1_3/resize_quant8_signed.mod.py:
      resize_quant8_signed_scale_nchw_quant8_signed_all_inputs_as_internal: 322f4dc71b
      resize_quant8_signed_scale_nhwc_quant8_signed_all_inputs_as_internal_4: 88c22ed8cd
      resize_quant8_signed_shape_nchw_quant8_signed_all_inputs_as_internal_8: bf14401c33
    aosp/V1_3/space_to_batch_quant8_signed.mod.py:
      space_to_batch_quant8_signed_all_tensors_as_inputs_all_inputs_as_internal_3: d3b3e611dd
      space_to_batch_quant8_signed_nhwc_quant8_signed_all_inputs_as_internal_4: 98093c6352
    aosp/V1_3/strided_slice_quant8_signed.mod.py:
      strided_slice_quant8_signed: 51d64657e7
      strided_slice_quant8_signed_all_tensors_as_inputs_8: 534976f090
    aosp/experimental/densify_2.mod.py:
      densify_2_quant8_all_inputs_as_internal: 5f24d95570
    aosp/experimental/densify_3.mod.py:
      densify_3_relaxed_all_tensors_as_inputs_all_inputs_as_internal: 07b9655af7
    aosp/experimental/densify_7.mod.py:
      densify_7_quant8_signed: c4da8715f1
