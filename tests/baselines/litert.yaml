nncts-baseline: 1
backends: [litert]
known:
- outcome: unsupported
  reason: the runtime or the format lacks these
  op: [AXIS_ALIGNED_BBOX_TRANSFORM, BOX_WITH_NMS_LIMIT, DETECTION_POSTPROCESSING,
    GENERATE_PROPOSALS, HEATMAP_MAX_KEYPOINT, ROI_ALIGN, ROI_POOLING]
- outcome: unsupported
  reason: no uint8
  variation: quant8
  op: [DENSIFY]
- outcome: unsupported
  reason: no int8
  variation: quant8_signed
  op: [DENSIFY]
- outcome: unsupported
  reason: no float16
  variation: float16
  op: [ARGMAX, ARGMIN, AVERAGE_POOL_2D, BATCH_MATMUL, BIDIRECTIONAL_SEQUENCE_LSTM,
    BIDIRECTIONAL_SEQUENCE_RNN, CONV_2D, DEPTHWISE_CONV_2D, DEPTH_TO_SPACE, DEQUANTIZE, DIV, ELU,
    FULLY_CONNECTED, GROUPED_CONV_2D, HARD_SWISH, INSTANCE_NORMALIZATION, L2_NORMALIZATION,
    L2_POOL_2D, LOCAL_RESPONSE_NORMALIZATION, LOG_SOFTMAX, LSH_PROJECTION, LSTM, MAX_POOL_2D,
    MEAN, PACK, POW, PRELU, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REDUCE_SUM, RELU, RELU1, RELU6,
    RESIZE_BILINEAR, SPACE_TO_DEPTH, SPLIT, SVDF, TRANSPOSE_CONV_2D, UNIDIRECTIONAL_SEQUENCE_LSTM,
    UNIDIRECTIONAL_SEQUENCE_RNN]
- outcome: crash
  reason: EQUAL on quant8 inputs (SIGABRT)
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/equal.mod.py:
      equal_quantized_different_scale: 0cbfe2f73c message=killed by SIGABRT
      equal_quantized_different_scale_all_inputs_as_internal: 2dbbadffa3 message=killed by SIGABRT
      equal_quantized_different_zero_point: cfea1a7b30 message=killed by SIGABRT
      equal_quantized_different_zero_point_all_inputs_as_internal: 40af093703 message=killed by SIGABRT
    aosp/V1_3/equal_quant8_signed.mod.py:
      equal_quant8_signed_quantized_different_scale: 1bb7913f56 message=killed by SIGABRT
      equal_quant8_signed_quantized_different_scale_all_inputs_as_internal: 2c461b64bf message=killed by SIGABRT
      equal_quant8_signed_quantized_different_zero_point: 67366a8f1f message=killed by SIGABRT
      equal_quant8_signed_quantized_different_zero_point_all_inputs_as_internal: f20792305f message=killed by SIGABRT
- outcome: crash
  reason: GREATER on quant8 inputs (SIGABRT)
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/greater.mod.py:
      greater_quantized_different_scale: 77c7a821c3 message=killed by SIGABRT
      greater_quantized_different_scale_all_inputs_as_internal: 941e8026af message=killed by SIGABRT
      greater_quantized_different_zero_point: 8d709dcb14 message=killed by SIGABRT
      greater_quantized_different_zero_point_all_inputs_as_internal: b1aa9a6885 message=killed by SIGABRT
    aosp/V1_3/greater_quant8_signed.mod.py:
      greater_quant8_signed_quantized_different_scale: 389237621f message=killed by SIGABRT
      greater_quant8_signed_quantized_different_scale_all_inputs_as_internal: 75a4c7560b message=killed by SIGABRT
      greater_quant8_signed_quantized_different_zero_point: fb4b40dcd3 message=killed by SIGABRT
      greater_quant8_signed_quantized_different_zero_point_all_inputs_as_internal: 6ff8f7e82c message=killed by SIGABRT
- outcome: crash
  reason: GREATER_EQUAL on quant8 inputs (SIGABRT)
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/greater_equal.mod.py:
      greater_equal_quantized_different_scale: 0de9dc0d68 message=killed by SIGABRT
      greater_equal_quantized_different_scale_all_inputs_as_internal: e1fec9c483 message=killed by SIGABRT
      greater_equal_quantized_different_zero_point: 27d96309dd message=killed by SIGABRT
      greater_equal_quantized_different_zero_point_all_inputs_as_internal: 199d8ebfd9 message=killed by SIGABRT
    aosp/V1_3/greater_equal_quant8_signed.mod.py:
      greater_equal_quant8_signed_quantized_different_scale: 781beecc36 message=killed by SIGABRT
      greater_equal_quant8_signed_quantized_different_scale_all_inputs_as_internal: 2833c620de message=killed by SIGABRT
      greater_equal_quant8_signed_quantized_different_zero_point: fa490809d2 message=killed by SIGABRT
      greater_equal_quant8_signed_quantized_different_zero_point_all_inputs_as_internal: caab785122 message=killed by SIGABRT
- outcome: crash
  reason: LESS on quant8 inputs (SIGABRT)
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/less.mod.py:
      less_quantized_different_scale: 32d9c5b14e message=killed by SIGABRT
      less_quantized_different_scale_all_inputs_as_internal: 33430589bb message=killed by SIGABRT
      less_quantized_different_zero_point: b871523995 message=killed by SIGABRT
      less_quantized_different_zero_point_all_inputs_as_internal: 6b5271f782 message=killed by SIGABRT
    aosp/V1_3/less_quant8_signed.mod.py:
      less_quant8_signed_quantized_different_scale: 1c9665e6c9 message=killed by SIGABRT
      less_quant8_signed_quantized_different_scale_all_inputs_as_internal: 5be27ad3c4 message=killed by SIGABRT
      less_quant8_signed_quantized_different_zero_point: 3c5351a295 message=killed by SIGABRT
      less_quant8_signed_quantized_different_zero_point_all_inputs_as_internal: 126c2baaf1 message=killed by SIGABRT
- outcome: crash
  reason: LESS_EQUAL on quant8 inputs (SIGABRT)
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/less_equal.mod.py:
      less_equal_quantized_different_scale: 325f6eb6ea message=killed by SIGABRT
      less_equal_quantized_different_scale_all_inputs_as_internal: 48b1d46a2d message=killed by SIGABRT
      less_equal_quantized_different_zero_point: 660c644008 message=killed by SIGABRT
      less_equal_quantized_different_zero_point_all_inputs_as_internal: 301a708fa3 message=killed by SIGABRT
    aosp/V1_3/less_equal_quant8_signed.mod.py:
      less_equal_quant8_signed_quantized_different_scale: a11927f91e message=killed by SIGABRT
      less_equal_quant8_signed_quantized_different_scale_all_inputs_as_internal: eddd80e98e message=killed by SIGABRT
      less_equal_quant8_signed_quantized_different_zero_point: 817e2ddb17 message=killed by SIGABRT
      less_equal_quant8_signed_quantized_different_zero_point_all_inputs_as_internal: 02d18128c7 message=killed by SIGABRT
- outcome: crash
  reason: NOT_EQUAL on quant8 inputs (SIGABRT)
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/not_equal.mod.py:
      not_equal_quantized_different_scale: f37f264746 message=killed by SIGABRT
      not_equal_quantized_different_scale_all_inputs_as_internal: a84bba0d1a message=killed by SIGABRT
      not_equal_quantized_different_zero_point: 5616190b00 message=killed by SIGABRT
      not_equal_quantized_different_zero_point_all_inputs_as_internal: 2a36e672c1 message=killed by SIGABRT
    aosp/V1_3/not_equal_quant8_signed.mod.py:
      not_equal_quant8_signed_quantized_different_scale: e8b5ffc1c3 message=killed by SIGABRT
      not_equal_quant8_signed_quantized_different_scale_all_inputs_as_internal: e667d972c2 message=killed by SIGABRT
      not_equal_quant8_signed_quantized_different_zero_point: 7278d9d31c message=killed by SIGABRT
      not_equal_quant8_signed_quantized_different_zero_point_all_inputs_as_internal: ca2afd6f7b message=killed by SIGABRT
- outcome: mismatch
  reason: BIDIRECTIONAL_SEQUENCE_RNN
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/bidirectional_sequence_rnn_1_3.mod.py:
      bidirectional_sequence_rnn_1_3_parallel_linking: e42daf8ca6 error=2.3e+05 wrong=342
      bidirectional_sequence_rnn_1_3_parallel_linking_all_inputs_as_internal: 7be822aa80 error=2.3e+05 wrong=342
      bidirectional_sequence_rnn_1_3_parallel_linking_relaxed: ab03d32d8a error=191 wrong=342
      bidirectional_sequence_rnn_1_3_parallel_linking_relaxed_all_inputs_as_internal: 06e6a3c7ef error=191 wrong=342
- outcome: mismatch
  reason: EQUAL on quant8 inputs
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/equal.mod.py:
      equal_quantized_overflow_first_input_if_requantized: db1f012cff error=4 wrong=1
      equal_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: 06f09e0c9e error=4 wrong=1
      equal_quantized_overflow_second_input_if_requantized: c7224f11b8 error=4 wrong=1
      equal_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: eae74a251d error=4 wrong=1
    aosp/V1_3/equal_quant8_signed.mod.py:
      equal_quant8_signed_quantized_overflow_first_input_if_requantized: ba34d46587 error=4 wrong=1
      equal_quant8_signed_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: 260a8a5ebb error=4 wrong=1
      equal_quant8_signed_quantized_overflow_second_input_if_requantized: 373f16b4a6 error=4 wrong=1
      equal_quant8_signed_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: 783747ba3d error=4 wrong=1
- outcome: mismatch
  reason: GREATER on quant8 inputs
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/greater.mod.py:
      greater_quantized_overflow_second_input_if_requantized: 3c2c20cc50 error=4 wrong=1
      greater_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: 87756e781b error=4 wrong=1
    aosp/V1_3/greater_quant8_signed.mod.py:
      greater_quant8_signed_quantized_overflow_second_input_if_requantized: d8dba6c58b error=4 wrong=1
      greater_quant8_signed_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: 7b433d2bed error=4 wrong=1
- outcome: mismatch
  reason: GREATER_EQUAL on quant8 inputs
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/greater_equal.mod.py:
      greater_equal_quantized_overflow_first_input_if_requantized: 6924e063f6 error=4 wrong=1
      greater_equal_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: 7f7c1141ef error=4 wrong=1
    aosp/V1_3/greater_equal_quant8_signed.mod.py:
      greater_equal_quant8_signed_quantized_overflow_first_input_if_requantized: 6f0f9b6c99 error=4 wrong=1
      greater_equal_quant8_signed_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: af030071f7 error=4 wrong=1
- outcome: mismatch
  reason: LESS on quant8 inputs
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/less.mod.py:
      less_quantized_overflow_first_input_if_requantized: 9d8db13f13 error=4 wrong=1
      less_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: 56d760347a error=4 wrong=1
    aosp/V1_3/less_quant8_signed.mod.py:
      less_quant8_signed_quantized_overflow_first_input_if_requantized: 0168e2eeaf error=4 wrong=1
      less_quant8_signed_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: 74a3dce8c0 error=4 wrong=1
- outcome: mismatch
  reason: LESS_EQUAL on quant8 inputs
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/less_equal.mod.py:
      less_equal_quantized_overflow_second_input_if_requantized: 07d22297ce error=4 wrong=1
      less_equal_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: 0440ff5c14 error=4 wrong=1
    aosp/V1_3/less_equal_quant8_signed.mod.py:
      less_equal_quant8_signed_quantized_overflow_second_input_if_requantized: b851b5ddcc error=4 wrong=1
      less_equal_quant8_signed_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: 66b1cd8a3c error=4 wrong=1
- outcome: mismatch
  reason: NOT_EQUAL on quant8 inputs
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/not_equal.mod.py:
      not_equal_quantized_overflow_first_input_if_requantized: 318e6bf4a8 error=4 wrong=1
      not_equal_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: e99ee46ebc error=4 wrong=1
      not_equal_quantized_overflow_second_input_if_requantized: 462ef89bf0 error=4 wrong=1
      not_equal_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: 7afd04618e error=4 wrong=1
    aosp/V1_3/not_equal_quant8_signed.mod.py:
      not_equal_quant8_signed_quantized_overflow_first_input_if_requantized: 516f49e772 error=4 wrong=1
      not_equal_quant8_signed_quantized_overflow_first_input_if_requantized_all_inputs_as_internal: 5688cf5008 error=4 wrong=1
      not_equal_quant8_signed_quantized_overflow_second_input_if_requantized: f433b591bd error=4 wrong=1
      not_equal_quant8_signed_quantized_overflow_second_input_if_requantized_all_inputs_as_internal: ce11e724c4 error=4 wrong=1
- outcome: unsupported
  reason: LiteRT has no loop timeout
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/while_infinite_loop.mod.py:
      while_infinite_loop: 8a81d6269b
      while_infinite_loop_float16: a53ad96584
      while_infinite_loop_quant8: 8837b5e5fa
      while_infinite_loop_quant8_signed: 9c9bae3f06
      while_infinite_loop_relaxed: 6f3da62caa
- outcome: unsupported
  reason: LiteRT's ABS does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/abs.mod.py:
      abs_float16: 521b385aa3
- outcome: unsupported
  reason: LiteRT's BATCH_MATMUL does not support int32
  checkout: ../../../shared/corpus
  cases:
    aosp/AIDL_V2/batch_matmul.mod.py:
      batch_matmul_LHSAdjoint_int32: 0e648fac8c
      batch_matmul_RHSAdjoint_int32: 1d243a29bb
      batch_matmul_Simple_int32: 8ef049d7d6
      batch_matmul_TwoBatchSize_int32: 6bb8386558
- outcome: unsupported
  reason: LiteRT's BIDIRECTIONAL_SEQUENCE_LSTM does not support directions of different sizes
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/bidirectional_sequence_lstm.mod.py:
      bidirectional_sequence_lstm_parallel_linking_2: cc09dc5039
      bidirectional_sequence_lstm_parallel_linking_all_inputs_as_internal_2: 3b8f935407
- outcome: unsupported
  reason: LiteRT's DENSIFY does not support bool
  checkout: ../../../shared/corpus
  cases:
    aosp/experimental/densify_bool8_1.mod.py:
      densify_bool8_1: 2bf080badf
      densify_bool8_1_all_tensors_as_inputs: 77f52d2d7e
    aosp/experimental/densify_bool8_2.mod.py:
      densify_bool8_2: 35d973a8f0
      densify_bool8_2_all_tensors_as_inputs: 9dd620141f
- outcome: unsupported
  reason: LiteRT's DENSIFY does not support int16
  checkout: ../../../shared/corpus
  cases:
    aosp/experimental/densify_1.mod.py:
      densify_1_float32_2: 23808f33e9
      densify_1_float32_all_tensors_as_inputs_2: 9b86f17f29
    aosp/experimental/densify_2.mod.py:
      densify_2_float32_2: 19593678e5
      densify_2_float32_all_tensors_as_inputs_2: fecbfcacc6
    aosp/experimental/densify_3.mod.py:
      densify_3_float32_2: 1948d91602
      densify_3_float32_all_tensors_as_inputs_2: 81b8308998
    aosp/experimental/densify_4.mod.py:
      densify_4_float32_2: 5c218e12c6
      densify_4_float32_all_tensors_as_inputs_2: d4d470bfdf
    aosp/experimental/densify_5.mod.py:
      densify_5_float32_2: 363670d07f
      densify_5_float32_all_tensors_as_inputs_2: 98cb20a1b5
    aosp/experimental/densify_6.mod.py:
      densify_6_float32_2: 4dbd452749
      densify_6_float32_all_tensors_as_inputs_2: 6a2a41014b
    aosp/experimental/densify_7.mod.py:
      densify_7_float32_2: 201167ccfe
      densify_7_float32_all_tensors_as_inputs_2: 796e339a2e
- outcome: unsupported
  reason: LiteRT's DENSIFY does not support int32
  checkout: ../../../shared/corpus
  cases:
    aosp/experimental/densify_1.mod.py:
      densify_1_int32: 3c2b1dd58c
      densify_1_int32_all_tensors_as_inputs: ad5d22a758
    aosp/experimental/densify_2.mod.py:
      densify_2_int32: 084eb5c040
      densify_2_int32_all_tensors_as_inputs: 95c3474f71
    aosp/experimental/densify_3.mod.py:
      densify_3_int32: e91435ace1
      densify_3_int32_all_tensors_as_inputs: a2318973c5
    aosp/experimental/densify_4.mod.py:
      densify_4_int32: 800f557d84
      densify_4_int32_all_tensors_as_inputs: 513d436b00
    aosp/experimental/densify_5.mod.py:
      densify_5_int32: 1562254be7
      densify_5_int32_all_tensors_as_inputs: 9deaf66785
    aosp/experimental/densify_6.mod.py:
      densify_6_int32: 6b3a0ebc38
      densify_6_int32_all_tensors_as_inputs: 5349db7863
    aosp/experimental/densify_7.mod.py:
      densify_7_int32: 5963a5427a
      densify_7_int32_all_tensors_as_inputs: 1b3f85f6e6
- outcome: unsupported
  reason: LiteRT's EXP does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/exp.mod.py:
      exp_float16: 9474a29800
- outcome: unsupported
  reason: LiteRT's LOG does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/log.mod.py:
      log_float16: 0651a5361c
- outcome: unsupported
  reason: LiteRT's MULTINOMIAL does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/random_multinomial_float16.mod.py:
      random_multinomial_float16: '1829943944'
- outcome: unsupported
  reason: LiteRT's RNN does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/rnn_float16.mod.py:
      rnn_float16: 99a0280fd1
      rnn_float16_all_inputs_as_internal: 34e8b69397
- outcome: unsupported
  reason: LiteRT's RSQRT does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/rsqrt.mod.py:
      rsqrt_float16: d128d495e2
- outcome: unsupported
  reason: LiteRT's SQRT does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/sqrt.mod.py:
      sqrt_float16: 8364e5b1f2
- outcome: unsupported
  reason: LiteRT's SUB does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/sub_v1_2.mod.py:
      sub_v1_2_float16_none: a8cf6d4324
      sub_v1_2_float16_none_all_inputs_as_internal: b8be17c2fa
      sub_v1_2_float16_relu: 99b8353701
      sub_v1_2_float16_relu1: 1fde8b43b9
      sub_v1_2_float16_relu1_all_inputs_as_internal: 8e5ee571e3
      sub_v1_2_float16_relu6: ab3b4451af
      sub_v1_2_float16_relu6_all_inputs_as_internal: 373fe7b4ff
      sub_v1_2_float16_relu_all_inputs_as_internal: 4509d6fc7f
    aosp/V1_2/sub_v1_2_broadcast.mod.py:
      sub_v1_2_broadcast_float16_none: 1c0b389643
      sub_v1_2_broadcast_float16_none_all_inputs_as_internal: bd4a1ccc56
      sub_v1_2_broadcast_float16_relu: 029b16c4f6
      sub_v1_2_broadcast_float16_relu1: c215f84e83
      sub_v1_2_broadcast_float16_relu1_all_inputs_as_internal: ee09d45791
      sub_v1_2_broadcast_float16_relu6: 5d8bd1260b
      sub_v1_2_broadcast_float16_relu6_all_inputs_as_internal: c4a2f42c76
      sub_v1_2_broadcast_float16_relu_all_inputs_as_internal: b7b252c9fa
    aosp/V1_3/if_constant.mod.py:
      if_constant_copy_false_float16: c8f062db42
      if_constant_reference_false_float16: c8f062db42
    aosp/V1_3/if_simple.mod.py:
      if_simple_false_float16: 4fb5375258
      if_simple_false_float16_all_inputs_as_internal: aade1994d3
      if_simple_false_float16_all_outputs_as_internal: 7047ff987f
    aosp/V1_3_cts_only/if_simple_unknown_dimension.mod.py:
      if_simple_unknown_dimension_false_float16: 65989567ef
      if_simple_unknown_dimension_false_float16_all_inputs_as_internal: 297e32e4a9
      if_simple_unknown_dimension_false_float16_all_outputs_as_internal: edaa455903
    aosp/V1_3_cts_only/if_simple_unknown_rank.mod.py:
      if_simple_unknown_rank_false_float16: a3f2de7e91
      if_simple_unknown_rank_false_float16_all_inputs_as_internal: ff2efb9ff7
      if_simple_unknown_rank_false_float16_all_outputs_as_internal: 39cf73c43d
- outcome: unsupported
  reason: LiteRT's TOPK_V2 does not support float16
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/topk_v2.mod.py:
      topk_v2_float16: f41decfc5a
      topk_v2_float16_2: ad0c67511a
      topk_v2_float16_3: 0b32c87bcc
      topk_v2_float16_4: cf8ba7d5d1
      topk_v2_float16_all_inputs_as_internal: d840e905b7
      topk_v2_float16_all_inputs_as_internal_2: 179b13ab4d
      topk_v2_float16_all_inputs_as_internal_3: 7c3143df7d
      topk_v2_float16_all_inputs_as_internal_4: 8b7a289199
- outcome: unsupported
  reason: TFLite cannot express this AVERAGE_POOL_2D
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_0/avg_pool_float_2.mod.py:
      avg_pool_float_2: 40e73d789b
      avg_pool_float_2_all_inputs_as_internal: 443606c49e
    aosp/V1_0/avg_pool_float_4.mod.py:
      avg_pool_float_4: bb23142c1e
      avg_pool_float_4_all_inputs_as_internal: 3576685a72
    aosp/V1_0/avg_pool_quant8_2.mod.py:
      avg_pool_quant8_2: d4c1665552
      avg_pool_quant8_2_all_inputs_as_internal: fd26b59e2b
    aosp/V1_1/avg_pool_float_2_relaxed.mod.py:
      avg_pool_float_2_relaxed: 1c2c7bb070
      avg_pool_float_2_relaxed_all_inputs_as_internal: 2aa24d3dbe
    aosp/V1_1/avg_pool_float_4_relaxed.mod.py:
      avg_pool_float_4_relaxed: 4e0e15b611
      avg_pool_float_4_relaxed_all_inputs_as_internal: 542339e7bc
    aosp/V1_2/avg_pool_v1_2.mod.py:
      avg_pool_v1_2_nchw_2: adec60bb15
      avg_pool_v1_2_nchw_4: 8a067c5147
      avg_pool_v1_2_nchw_all_inputs_as_internal_2: 983e6ff6c7
      avg_pool_v1_2_nchw_all_inputs_as_internal_4: fb84e7c58f
      avg_pool_v1_2_nchw_quant8_2: 3746780d4e
      avg_pool_v1_2_nchw_quant8_4: fe5909c7cc
      avg_pool_v1_2_nchw_quant8_all_inputs_as_internal_2: 8bd4f92d8e
      avg_pool_v1_2_nchw_quant8_all_inputs_as_internal_4: 10fde5c766
      avg_pool_v1_2_nchw_relaxed_2: 0d38e0317d
      avg_pool_v1_2_nchw_relaxed_4: 47a39aa137
      avg_pool_v1_2_nchw_relaxed_all_inputs_as_internal_2: f81a2facd9
      avg_pool_v1_2_nchw_relaxed_all_inputs_as_internal_4: b13821081c
      avg_pool_v1_2_nhwc_2: 75799b9809
      avg_pool_v1_2_nhwc_4: bf4ae32576
      avg_pool_v1_2_nhwc_all_inputs_as_internal_2: dfd1d837b2
      avg_pool_v1_2_nhwc_all_inputs_as_internal_4: a6c14012f1
      avg_pool_v1_2_nhwc_quant8_2: 779a4a73a0
      avg_pool_v1_2_nhwc_quant8_4: 1ccda7115a
      avg_pool_v1_2_nhwc_quant8_all_inputs_as_internal_2: 1dfbd13a94
      avg_pool_v1_2_nhwc_quant8_all_inputs_as_internal_4: 93ea2b2df1
      avg_pool_v1_2_nhwc_relaxed_2: 7b10beab6f
      avg_pool_v1_2_nhwc_relaxed_4: 8c41dde740
      avg_pool_v1_2_nhwc_relaxed_all_inputs_as_internal_2: 437adc0c5e
      avg_pool_v1_2_nhwc_relaxed_all_inputs_as_internal_4: 394bddeff8
    aosp/V1_3/avg_pool_quant8_signed.mod.py:
      avg_pool_quant8_signed_2: ce270a9104
      avg_pool_quant8_signed_all_inputs_as_internal_2: bdb49bb23c
      avg_pool_quant8_signed_nchw_quant8_signed_2: 23a0855506
      avg_pool_quant8_signed_nchw_quant8_signed_4: 2d098fde72
      avg_pool_quant8_signed_nchw_quant8_signed_all_inputs_as_internal_2: 90a07410b1
      avg_pool_quant8_signed_nchw_quant8_signed_all_inputs_as_internal_4: 85ed3c9494
      avg_pool_quant8_signed_nhwc_quant8_signed_2: e2b423f2f1
      avg_pool_quant8_signed_nhwc_quant8_signed_4: e12d92b93a
      avg_pool_quant8_signed_nhwc_quant8_signed_all_inputs_as_internal_2: c05075af0e
      avg_pool_quant8_signed_nhwc_quant8_signed_all_inputs_as_internal_4: 55b7148ce6
- outcome: unsupported
  reason: TFLite cannot express this BIDIRECTIONAL_SEQUENCE_LSTM
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/bidirectional_sequence_lstm_norm_fw_output.mod.py:
      bidirectional_sequence_lstm_norm_fw_output_blackbox: 6abd7653a2
      bidirectional_sequence_lstm_norm_fw_output_blackbox_all_inputs_as_internal: 4790040a4b
- outcome: unsupported
  reason: TFLite cannot express this DENSIFY
  checkout: ../../../shared/corpus
  cases:
    aosp/experimental/densify_1.mod.py:
      densify_1_all_inputs_as_internal: 20c0ef6f27
      densify_1_all_tensors_as_inputs_all_inputs_as_internal: c2ff885b8d
      densify_1_float16_all_inputs_as_internal: 4820d7f56a
      densify_1_float16_all_tensors_as_inputs_all_inputs_as_internal: 864922a0a8
      densify_1_float32_3: 2b4204e4aa
      densify_1_float32_all_tensors_as_inputs_3: 81f777b878
      densify_1_relaxed_all_inputs_as_internal: 00370a21ef
      densify_1_relaxed_all_tensors_as_inputs_all_inputs_as_internal: '2957504497'
    aosp/experimental/densify_2.mod.py:
      densify_2_all_inputs_as_internal: 01138e4728
      densify_2_all_tensors_as_inputs_all_inputs_as_internal: a822ee97e1
      densify_2_float16_all_inputs_as_internal: 5862e95f40
      densify_2_float16_all_tensors_as_inputs_all_inputs_as_internal: 3afe3802c9
      densify_2_float32_3: fdaebd893d
      densify_2_float32_all_tensors_as_inputs_3: 47d4620e6a
      densify_2_relaxed_all_inputs_as_internal: 910b5411bd
      densify_2_relaxed_all_tensors_as_inputs_all_inputs_as_internal: 994203e985
    aosp/experimental/densify_3.mod.py:
      densify_3_all_inputs_as_internal: afd151db72
      densify_3_all_tensors_as_inputs_all_inputs_as_internal: ceae0bcbfc
      densify_3_float16_all_inputs_as_internal: 6315e28539
      densify_3_float16_all_tensors_as_inputs_all_inputs_as_internal: 3e2ebb1755
      densify_3_float32_3: 76f7f3b84b
      densify_3_float32_all_tensors_as_inputs_3: c7ea4de290
      densify_3_relaxed_all_inputs_as_internal: ccc0b720f5
      densify_3_relaxed_all_tensors_as_inputs_all_inputs_as_internal: 07b9655af7
    aosp/experimental/densify_4.mod.py:
      densify_4_all_inputs_as_internal: ccc4b71afc
      densify_4_all_tensors_as_inputs_all_inputs_as_internal: e818ba79e4
      densify_4_float16_all_inputs_as_internal: 02df62a2e6
      densify_4_float16_all_tensors_as_inputs_all_inputs_as_internal: 32abe1cc0a
      densify_4_float32_3: f8804f4032
      densify_4_float32_all_tensors_as_inputs_3: 6f1221abad
      densify_4_relaxed_all_inputs_as_internal: 6e56417c20
      densify_4_relaxed_all_tensors_as_inputs_all_inputs_as_internal: 3e61ca5c8d
    aosp/experimental/densify_5.mod.py:
      densify_5_all_inputs_as_internal: cee77902d8
      densify_5_all_tensors_as_inputs_all_inputs_as_internal: 859eb62833
      densify_5_float16_all_inputs_as_internal: 94d0400267
      densify_5_float16_all_tensors_as_inputs_all_inputs_as_internal: 841ceacd77
      densify_5_float32_3: 921141e759
      densify_5_float32_all_tensors_as_inputs_3: e32a3639d5
      densify_5_relaxed_all_inputs_as_internal: 7b365ae7f8
      densify_5_relaxed_all_tensors_as_inputs_all_inputs_as_internal: 2d5721590e
    aosp/experimental/densify_6.mod.py:
      densify_6_all_inputs_as_internal: 6198b1997c
      densify_6_all_tensors_as_inputs_all_inputs_as_internal: 94d0a94ae1
      densify_6_float16_all_inputs_as_internal: 86ae320124
      densify_6_float16_all_tensors_as_inputs_all_inputs_as_internal: 95adb26e14
      densify_6_float32_3: a53efacaeb
      densify_6_float32_all_tensors_as_inputs_3: 6ac051b55a
      densify_6_relaxed_all_inputs_as_internal: 5850ee1d0a
      densify_6_relaxed_all_tensors_as_inputs_all_inputs_as_internal: b222330b6d
    aosp/experimental/densify_7.mod.py:
      densify_7_all_inputs_as_internal: 0902a514be
      densify_7_all_tensors_as_inputs_all_inputs_as_internal: 17cbd19732
      densify_7_float16_all_inputs_as_internal: ca7f063acf
      densify_7_float16_all_tensors_as_inputs_all_inputs_as_internal: 01e7ad0d5c
      densify_7_float32_3: 6b8b79aec2
      densify_7_float32_all_tensors_as_inputs_3: 415d20c2f1
      densify_7_relaxed_all_inputs_as_internal: 71e05e5bc7
      densify_7_relaxed_all_tensors_as_inputs_all_inputs_as_internal: 21dca8d669
    aosp/experimental/densify_8.mod.py:
      densify_8: 0004e4606d
      densify_8_all_inputs_as_internal: 304ecd3cdf
      densify_8_all_tensors_as_inputs: 71ba07f7aa
      densify_8_all_tensors_as_inputs_all_inputs_as_internal: 4ab35392af
      densify_8_float16: a4a3e62508
      densify_8_float16_all_inputs_as_internal: a9a80bd6db
      densify_8_float16_all_tensors_as_inputs: b734941ff7
      densify_8_float16_all_tensors_as_inputs_all_inputs_as_internal: b15322c73b
      densify_8_float32: 631baf3ee7
      densify_8_float32_2: c778700919
      densify_8_float32_3: 284b38b787
      densify_8_float32_all_tensors_as_inputs: 80d147d76a
      densify_8_float32_all_tensors_as_inputs_2: a297a871d7
      densify_8_float32_all_tensors_as_inputs_3: 7b0b40fcf2
      densify_8_int32: d276b4d94a
      densify_8_int32_all_tensors_as_inputs: 6c4a85523e
      densify_8_relaxed: 57385edf6c
      densify_8_relaxed_all_inputs_as_internal: 6087c76a01
      densify_8_relaxed_all_tensors_as_inputs: 53ce2a66b1
      densify_8_relaxed_all_tensors_as_inputs_all_inputs_as_internal: 46310c88a8
- outcome: unsupported
  reason: TFLite cannot express this DEQUANTIZE
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/dequantize_v1_2.mod.py:
      dequantize_v1_2: c3237a97f0
      dequantize_v1_2_all_inputs_as_internal: a8ccaddedd
    aosp/V1_3/dequantize_quant8_signed.mod.py:
      dequantize_quant8_signed_2: e22edf8cb9
      dequantize_quant8_signed_all_inputs_as_internal_2: c772721807
- outcome: unsupported
  reason: TFLite cannot express this DIV
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/div_int32.mod.py:
      div_int32_by_zero: e50f97d6b4
- outcome: unsupported
  reason: TFLite cannot express this FILL
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/rank.mod.py:
      rank_internal_output: c5f21c29ba
- outcome: unsupported
  reason: TFLite cannot express this IF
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
  reason: no known rule of TFLite forbids what NNAPI does here
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_2/strided_slice_invalid.mod.py:
      strided_slice_invalid_neg_stride: 03a27533eb
      strided_slice_invalid_neg_stride_all_inputs_as_internal: 80e1d7ca0b
      strided_slice_invalid_output_dims: 04a1c8f7e2
      strided_slice_invalid_output_dims_all_inputs_as_internal: 10b2720a5e
    aosp/V1_3_cts_only/cast_mismatching_shapes.mod.py:
      cast_mismatching_shapes: a6c835b4be
    aosp/V1_3_cts_only/concat_invalid_rank.mod.py:
      concat_invalid_rank: 63b015c7e6
