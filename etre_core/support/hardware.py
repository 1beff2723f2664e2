"""Choose the device and the precision from the hardware."""

import ctypes
import os
import platform
import resource
import sys
import time
from functools import cache
from pathlib import Path

import torch

from etre_core.errors import InputError


def choose_device(wish: str) -> torch.device:
    if wish == "auto":
        wish = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(wish)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device: {wish} was asked for, but torch sees {torch.cuda.device_count()} CUDA devices")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("device: mps was asked for, but torch sees no Apple GPU")
    return device


def choose_precision(wish: str, device: torch.device) -> str:
    """`auto` is bf16 only where the hardware is faster in it: emulated, it is 5 to 200 times slower."""
    if wish != "auto":
        return wish
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    # Intel's speed in bf16 comes from AMX. Where a virtual machine hides that, AVX-512 runs bf16 at half fp32's speed.
    fast = torch.cpu._is_amx_tile_supported() or (torch.cpu._is_avx512_bf16_supported() and is_amd())
    return "bf16" if device.type == "cpu" and fast else "fp32"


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


def synchronised_clock(device: torch.device) -> float:
    """Seconds, once the device has finished what it was given."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def peak_mb(device: torch.device) -> int:
    """The most memory that this process has held: on a CUDA device there, and otherwise its resident set."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) // 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)


@cache
def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    names = [line for line in cpuinfo.read_text().splitlines() if "model name" in line] if cpuinfo.exists() else []
    return names[0].partition(":")[2].strip() if names else platform.machine()


def is_amd() -> bool:
    return "AMD" in _processor()


def has_onednn() -> bool:
    """Whether torch has oneDNN, a library of matrix products, and this processor can use it."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def is_amd_with_avx512() -> bool:
    return is_amd() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def describe(device: torch.device) -> dict[str, str | int]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processor": f"{_processor()} ({torch.backends.cpu.get_cpu_capability()})",
        "threads": torch.get_num_threads(),
    }
