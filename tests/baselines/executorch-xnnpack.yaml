# Known outcomes. `--update-baseline` keeps your reasons, patterns and comments.
nncts-baseline: 1
backends:
- executorch
known:
- outcome: error
  reason: the partitioner takes weights that have a zero point
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/conv2d_quant8_signed.mod.py:
      conv2d_quant8_signed_channel_nchw_quant8_signed: '5b3214c8f5 message=[XNNCompiler.cpp:*] Failed to create convolution node * with code: xnn_status_invalid_parameter [XNNPACKBackend.cpp:*] X*ompileModel failed: * [method.cpp:*] Init failed for backend XnnpackBackend: * Failed to load method forward, error: *:*'
      conv2d_quant8_signed_channel_nhwc_quant8_signed: '6dc24d5371 message=[XNNCompiler.cpp:*] Failed to create convolution node * with code: xnn_status_invalid_parameter [XNNPACKBackend.cpp:*] X*ompileModel failed: * [method.cpp:*] Init failed for backend XnnpackBackend: * Failed to load method forward, error: *:*'
    aosp/V1_3/grouped_conv2d_quant8_signed.mod.py:
      grouped_conv2d_quant8_signed_channel_nchw_quant8_signed: '607b413c2f message=[XNNCompiler.cpp:*] Failed to create convolution node * with code: xnn_status_invalid_parameter [XNNPACKBackend.cpp:*] X*ompileModel failed: * [method.cpp:*] Init failed for backend XnnpackBackend: * Failed to load method forward, error: *:*'
      grouped_conv2d_quant8_signed_channel_nhwc_quant8_signed: 'ebe8bca3d8 message=[XNNCompiler.cpp:*] Failed to create convolution node * with code: xnn_status_invalid_parameter [XNNPACKBackend.cpp:*] X*ompileModel failed: * [method.cpp:*] Init failed for backend XnnpackBackend: * Failed to load method forward, error: *:*'
- outcome: error
  reason: the partitioner takes uint8
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_0/conv_quant8_2.mod.py:
      conv_quant8_2: 'd50482b6d6 message=[XNNCompiler.cpp:*] Failed to create depthwise convolution node * with code: xnn_status_invalid_parameter [XNNPACKBacken*ompileModel failed: * [method.cpp:*] Init failed for backend XnnpackBackend: * Failed to load method forward, error: *:*'
- outcome: error
  reason: the partitioner takes weights that have a zero point
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/fully_connected_quant8_signed.mod.py:
      fully_connected_quant8_signed_2: 'ed56b8d3ed message=[XNNCompiler.cpp:*] Failed to create linear node *, with code: xnn_status_invalid_parameter [XNNPACKBackend.cpp:*] XNNCo*ompileModel failed: * [method.cpp:*] Init failed for backend XnnpackBackend: * Failed to load method forward, error: *:*'
      fully_connected_quant8_signed_4: 'a9544a1dcc message=[XNNCompiler.cpp:*] Failed to create linear node *, with code: xnn_status_invalid_parameter [XNNPACKBackend.cpp:*] XNNCo*ompileModel failed: * [method.cpp:*] Init failed for backend XnnpackBackend: * Failed to load method forward, error: *:*'
- outcome: unsupported
  reason: xnnpack leaves abs to the portable kernels
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/abs_int32.mod.py:
      abs_int32: cb3fb97ca9
- outcome: unsupported
  reason: xnnpack leaves addmm, dequantize_per_tensor to the portable kernels
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_3/fully_connected_quant8_signed.mod.py:
      fully_connected_quant8_signed_3: 7dde7b7f15
      fully_connected_quant8_signed_5: 22fa09fa19
- outcome: unsupported
  reason: xnnpack leaves amax to the portable kernels
  checkout: ../../../shared/corpus
  cases:
    aosp/V1_0/softmax_float_1.mod.py:
      softmax_float_1: 9df3f5e4b0
