"""What LiteRT's GPU accelerator and ONNX Runtime's WebGPU provider need of a Linux machine."""

import os

_DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
NO_DRIVER_HINT = (
    "install your GPU's Vulkan driver; to run without a GPU, set VK_ICD_FILENAMES to the file of a "
    "software one, such as vk_swiftshader_icd.json in Debian's chromium"
)


def driver_is_named() -> bool:
    return any(map(os.environ.get, _DRIVER_VARIABLES))
