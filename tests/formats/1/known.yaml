# Known outcomes. `--update-baseline` keeps reasons and patterns, but not comments.
nncts-baseline: 1
known:
- outcome: never-run
  reason: takes the board down
  name: neg_never
- outcome: failure
  reason: by hand
  name:
  - neg_l*
  - neg_pass
  op: NEG
  variation: float32
  mode:
  - plain
  - twice
- outcome: crash
  reason: NEG in neg_crash* (SIGABRT)
  cases:
    specs/neg.mod.py:
      neg_crash: 38ba408541
      neg_crash [twice]: 38ba408541
- outcome: error
  reason: NEG in neg_error* (stride 3 is wrong)
  cases:
    specs/neg.mod.py:
      neg_error: 0aba328ed2
      neg_error [twice]: 0aba328ed2
- outcome: flaky
  reason: NEG (flaky)
  cases:
    specs/neg.mod.py:
      neg_flaky: 71ac5a71e3
- outcome: internal
  reason: 'NEG in neg_internal* (a bug in the backend''s adapter, not in the driver: AttributeError: module ''nncts.api'' has no attribute ''AdapterFault'')'
  cases:
    specs/neg.mod.py:
      neg_internal: 95433e3199
      neg_internal [twice]: 95433e3199
- outcome: mismatch
  reason: NEG
  cases:
    specs/neg.mod.py:
      neg_mismatch: 1164bd4c6c error=8.93e+04 wrong=1
      neg_mismatch [twice]: 1164bd4c6c error=8.93e+04 wrong=1
- outcome: mismatch
  reason: NEG in neg_shape* (wrong output shape)
  cases:
    specs/neg.mod.py:
      neg_shape: a6ab31f576
      neg_shape [twice]: a6ab31f576
- outcome: pass
  reason: passes, though a pattern covers it
  cases:
    specs/neg.mod.py:
      neg_pass: e869ae545b
      neg_pass [twice]: e869ae545b
- outcome: timeout
  reason: NEG in neg_timeout*
  cases:
    specs/neg.mod.py:
      neg_timeout: 08cbafda50
      neg_timeout [twice]: 08cbafda50
- outcome: unsupported
  reason: no such kernel
  cases:
    specs/neg.mod.py:
      neg_unsupported: f7fcb7870d
      neg_unsupported [twice]: f7fcb7870d
