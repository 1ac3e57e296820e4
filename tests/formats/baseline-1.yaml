# Known outcomes. `--update-baseline` keeps reasons and patterns, but not comments.
nncts-baseline: 1
known:
- outcome: mismatch
  reason: NEG in neg_second*
  cases:
    checkout/specs/neg.mod.py:
      neg_second: 1164bd4c6c error=8.93e+04 wrong=1
