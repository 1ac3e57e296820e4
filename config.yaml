# Settings for nncts. Flags win over them; docs/configuration.md has the details.
# Everything stands under this one key, so that another tool's config.yaml is left alone.
nncts:
  # Written by every run. Paths are relative to this file.
  reports:
    junit: reports/junit.xml
    # junit_locations: true        # each case's file and line, for GitLab and GitHub
    # json: reports/results.json
    # html: reports/report.html
    # markdown: reports/summary.md

  # jobs: 4                        # default: all cores
  timeout: 30                      # seconds for each case

  tolerance: default               # or cts, or exact
  # Rules that come before that one's; the first that fits an output applies.
  # tolerances:
  #   - op: [EXP, LOG]
  #     type: float32
  #     name: "*large*"
  #     atol: 1e-4
  #     rtol: 1e-5
  #     reason: our exponent unit works from a table

  # What one spec may use while it loads.
  limits:
    seconds: 20
    memory_mib: 1024
    file_mib: 32
    cases: 20000

  # The most that loaded specs and models take in your cache folder; 0 turns the cache off.
  cache_mib: 2048

  # Named backends, for `--backend my-npu`. Nothing here runs unless you select it.
  # setups:
  #   my-npu:
  #     backend: litert
  #     options: {delegate: libmy_npu_delegate.so}
  #     env: {NPU_LOG: errors}
  #     timeout: 120
  #     jobs: 1
  #     tolerance: cts
  #     half_precision: true       # for a device without float32
  #     unsupported: [layer * too wide]  # the driver's words for a model that it declines
  #     rejected: [shapes differ]        # and for an invalid one
