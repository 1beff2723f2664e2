"""For a record: the time and the memory that work took, and the hardware that it ran on."""

import os
import resource
import sys
import time

import torch

from etre_core.support.hardware import processor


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


def memory_mb(device: torch.device) -> int:
    """All that a CUDA device has, or else the machine."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory // 2**20
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20


def describe(device: torch.device) -> dict[str, str | int]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processor": f"{processor()} ({torch.backends.cpu.get_cpu_capability()})",
        "threads": torch.get_num_threads(),
    }
