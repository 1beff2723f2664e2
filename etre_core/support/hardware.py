"""What the processor can do, and how a process on it keeps its memory."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path

import torch


def keep_freed_memory() -> None:
    """Stop glibc handing each step's tensors back to the system, only to fault them in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # the codes of malloc.h
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)


def return_freed_memory() -> None:
    """After training, whose freed pieces are too small for what comes next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_few_kernels() -> None:
    """oneDNN keeps a kernel of 0.7 MB for each shape of product, 1,024 by default. It reads these at its first one."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "192")


@cache
def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    names = [line for line in cpuinfo.read_text().splitlines() if "model name" in line] if cpuinfo.exists() else []
    return names[0].partition(":")[2].strip() if names else platform.machine()


def is_amd() -> bool:
    return "AMD" in processor()


def has_onednn() -> bool:
    """Whether torch has oneDNN, a library of matrix products, and this processor can use it."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def is_amd_with_avx512() -> bool:
    return is_amd() and torch.backends.cpu.get_cpu_capability() == "AVX512"
