"""The fuzzer's hints for the operations in the kernel module of the same name."""
