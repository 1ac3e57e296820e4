nncts-baseline: 1
backends: [onnxruntime]
known:
- outcome: unsupported
  reason: the runtime or the format lacks these
  op: [AXIS_ALIGNED_BBOX_TRANSFORM, BOX_WITH_NMS_LIMIT, DETECTION_POSTPROCESSING,
    GENERATE_PROPOSALS, HEATMAP_MAX_KEYPOINT, LSH_PROJECTION, QUANTIZED_16BIT_LSTM,
    QUANTIZED_LSTM]
- outcome: error
  reason: the optimizer gives its QuantizeLinear a zero point of another type
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/max_pool_quant8_signed.mod.py:
      max_pool_quant8_signed_3: '5c968fdcb4 message=[ONNXRuntimeError] : * : FAIL : Node (t_q) Op (QuantizeLinear) [TypeInferenceError] output_dtype INT8 does not match y_zero_point type UINT8.'
      max_pool_quant8_signed_all_inputs_as_internal_3: 'b398eead7d message=[ONNXRuntimeError] : * : FAIL : Node (t_q) Op (QuantizeLinear) [TypeInferenceError] output_dtype INT8 does not match y_zero_point type UINT8.'
      max_pool_quant8_signed_nchw_quant8_signed_3: '9c273bb01a message=[ONNXRuntimeError] : * : FAIL : Node (t_q) Op (QuantizeLinear) [TypeInferenceError] output_dtype INT8 does not match y_zero_point type UINT8.'
      max_pool_quant8_signed_nchw_quant8_signed_all_inputs_as_internal_3: 'f5ad5741b7 message=[ONNXRuntimeError] : * : FAIL : Node (t_q) Op (QuantizeLinear) [TypeInferenceError] output_dtype INT8 does not match y_zero_point type UINT8.'
      max_pool_quant8_signed_nhwc_quant8_signed_3: 'cbdaa41940 message=[ONNXRuntimeError] : * : FAIL : Node (t_q) Op (QuantizeLinear) [TypeInferenceError] output_dtype INT8 does not match y_zero_point type UINT8.'
      max_pool_quant8_signed_nhwc_quant8_signed_all_inputs_as_internal_3: 'f095c243d0 message=[ONNXRuntimeError] : * : FAIL : Node (t_q) Op (QuantizeLinear) [TypeInferenceError] output_dtype INT8 does not match y_zero_point type UINT8.'
- outcome: unsupported
  reason: ONNX cannot express this DIV
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/div_int32.mod.py:
      div_int32_by_zero: e50f97d6b4
- outcome: unsupported
  reason: ONNX cannot express this FILL
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/rank.mod.py:
      rank_internal_output: c5f21c29ba
- outcome: unsupported
  reason: ONNX cannot express this IF
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/if_no_value.mod.py:
      if_no_value: fcbddb03a0
      if_no_value_float16: a61ed78135
      if_no_value_int32: d1a0513903
      if_no_value_quant8: 944cd2d7da
      if_no_value_quant8_signed: df388ce359
      if_no_value_relaxed: 5285b252df
- outcome: unsupported
  reason: ONNX cannot express this QUANTIZE
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/quantize.mod.py:
      quantize_quant8_7: c4b9b25e88
      quantize_quant8_all_inputs_as_internal_7: 710f454438
    aosp/V1_3/quantize_quant8_signed.mod.py:
      quantize_quant8_signed_quant8_signed_7: 0148d9b325
      quantize_quant8_signed_quant8_signed_all_inputs_as_internal_7: f485be52f4
- outcome: unsupported
  reason: ONNX cannot express this ROI_ALIGN
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/roi_align.mod.py:
      roi_align_nchw_4: f5a1d9b3f0
      roi_align_nchw_all_inputs_as_internal_4: 6becc9c30b
      roi_align_nchw_float16_4: 274e7bea14
      roi_align_nchw_float16_all_inputs_as_internal_4: 806a77873d
      roi_align_nchw_quant8_4: 4f70cfd2de
      roi_align_nchw_quant8_all_inputs_as_internal_4: 2dc97f83b4
      roi_align_nchw_relaxed_4: 6512297d21
      roi_align_nchw_relaxed_all_inputs_as_internal_4: 3045c34c6c
      roi_align_nhwc_4: c889f174bd
      roi_align_nhwc_all_inputs_as_internal_4: 51b5d98a09
      roi_align_nhwc_float16_4: 45e6187ce9
      roi_align_nhwc_float16_all_inputs_as_internal_4: 5d35854c42
      roi_align_nhwc_quant8_4: da8a291660
      roi_align_nhwc_quant8_all_inputs_as_internal_4: bbc7ccb91e
      roi_align_nhwc_relaxed_4: 7e591035a3
      roi_align_nhwc_relaxed_all_inputs_as_internal_4: de1cf747f5
    aosp/V1_3/roi_align_quant8_signed.mod.py:
      roi_align_quant8_signed_nchw_quant8_signed_4: 3ea19a7b63
      roi_align_quant8_signed_nchw_quant8_signed_all_inputs_as_internal_4: 8540c944b3
      roi_align_quant8_signed_nhwc_quant8_signed_4: 7d14352257
      roi_align_quant8_signed_nhwc_quant8_signed_all_inputs_as_internal_4: cda0d78e9c
- outcome: unsupported
  reason: ONNX has no operator for RANDOM_MULTINOMIAL
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/random_multinomial.mod.py:
      random_multinomial: ce1c0cc7b3
    aosp/V1_2/random_multinomial_float16.mod.py:
      random_multinomial_float16: '1829943944'
- outcome: unsupported
  reason: no known rule of ONNX forbids what NNAPI does here
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/strided_slice_invalid.mod.py:
      strided_slice_invalid_neg_stride: 03a27533eb
      strided_slice_invalid_neg_stride_all_inputs_as_internal: 80e1d7ca0b
    aosp/V1_3_cts_only/concat_invalid_rank.mod.py:
      concat_invalid_rank: 63b015c7e6
