"""Choose the device and the precision, and make a GPU compute as asked.

Choosing puts nothing on a GPU. In exclusive mode that would keep the command's own jobs off it.
"""

import os
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from etre_core.errors import InputError
from etre_core.support.hardware import is_amd
from etre_core.support.progress import warn

OTHER_BUILD = "docs/running.md names the build of torch to install"
_warn_once = cache(warn)


def choose_device(wish: str) -> torch.device:
    """`auto` takes CUDA, then Apple's MPS, then the CPU. It warns of a GPU that torch cannot use."""
    if wish == "auto":
        if fault := gpu_fault():
            _warn_once(f"the CPU is used, because {fault}; {OTHER_BUILD}")
            return torch.device("cpu")
        return torch.device("cuda" if has_cuda() else "mps" if torch.backends.mps.is_available() else "cpu")
    device = torch.device(wish)
    if device.type == "cuda":
        if fault := gpu_fault(device.index):
            raise InputError(f"device: {wish} was asked for, but {fault}; {OTHER_BUILD}")
        count = torch.cuda.device_count() if has_cuda() else 0
        if (device.index or 0) >= count:
            raise InputError(f"device: {wish} was asked for, but torch sees {count} CUDA devices")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("device: mps was asked for, but torch sees no Apple GPU")
    return device


def has_cuda() -> bool:
    with warnings.catch_warnings(action="ignore"):  # of an old driver, which `gpu_fault` reports
        return torch.cuda.is_available()


def gpu_fault(index: int | None = None) -> str | None:
    """Why torch cannot use an NVIDIA GPU that is here. None if it can, or if there is none, or a hidden one."""
    torch_build = f"torch {torch.__version__}"
    if has_cuda():
        if torch.version.hip or (index or 0) >= torch.cuda.device_count():
            return None
        major, minor = torch.cuda.get_device_capability(index)
        if _has_kernels(major, minor):
            return None
        return f"{torch_build} has no kernels for the {torch.cuda.get_device_name(index)} (sm_{major}{minor})"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return None
    answer = ask_driver()
    if "version mismatch" in answer.stdout:
        return "NVIDIA's driver and its library differ in version, as after an upgrade without a reboot"
    if answer.returncode or not answer.stdout.strip():  # the program is installed on a machine without a GPU
        return None
    name, _, driver = answer.stdout.splitlines()[0].rpartition(", ")
    if not torch.version.cuda:
        return f"{torch_build} was built without CUDA, and cannot use the {name}"
    return f"{torch_build} was built for CUDA {torch.version.cuda}, and cannot start the {name} with driver {driver}"


def _has_kernels(major: int, minor: int) -> bool:
    """Code for sm_XY runs on later GPUs of the generation X, and code for compute_XY on all later ones."""
    for architecture in torch.cuda.get_arch_list():
        kind, _, number = architecture.rstrip("af").partition("_")
        built_for = divmod(int(number), 10)
        if built_for <= (major, minor) and (kind == "compute" or built_for[0] == major):
            return True
    return False


@cache
def ask_driver() -> subprocess.CompletedProcess[str]:
    """It prints a line for each GPU, with its name and the driver's version."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True)


def choose_precision(wish: str, device: torch.device) -> str:
    """`auto` is bf16 only where the hardware is faster in it: emulated, it is 5 to 200 times slower."""
    if wish != "auto":
        return wish
    if device.type == "cuda":  # `is_bf16_supported` would ask the current GPU, and not this one
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp32"
    # Intel's speed in bf16 comes from AMX. Where a virtual machine hides that, AVX-512 runs bf16 at half fp32's speed.
    fast = torch.cpu._is_amx_tile_supported() or (torch.cpu._is_avx512_bf16_supported() and is_amd())
    return "bf16" if device.type == "cpu" and fast else "fp32"


def configure(device: torch.device) -> None:
    """Before the first computation on a device."""
    if device.type == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # or the BiLSTM's fp32 would keep only 10 bits
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for `repeatable`; cuBLAS reads it once


@contextmanager
def repeatable(device: torch.device, wanted: bool) -> Iterator[None]:
    """On CUDA, take the kernels that add in a fixed order, as a CPU's do anyway."""
    if not (wanted and device.type == "cuda"):
        yield
        return
    earlier = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")  # with "warn", attention would keep its unordered backward pass
    try:
        yield
    except RuntimeError as error:
        operator, lacks, _ = str(error).partition(" does not have a deterministic implementation")
        if lacks:
            raise InputError(f"deterministic: set it to false, as CUDA has no such form of {operator}") from None
        raise
    finally:
        torch.set_deterministic_debug_mode(earlier)


def send(values: Tensor, device: torch.device) -> Tensor:
    """`values.to(device)`, without waiting for the device's queued work. MPS might read them too late, so it waits."""
    return values.to(device, non_blocking=values.is_cpu and device.type != "mps")
