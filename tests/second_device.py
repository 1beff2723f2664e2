"""A simulated Apple GPU. Its tensors say that they are on another device, and keep real values on the CPU.

A build of torch without MPS cannot differentiate tensors on `mps`, so the device is called `lazy`, which every build
knows. It refuses what MPS refuses: a CPU tensor among its own, float64, the foreach API, dropout in fused attention,
and an operator that torch's table of kernels does not list for MPS. It says nothing of the real kernels' results.
"""

from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from unittest.mock import patch

import torch
import torch.nn.functional as F
import yaml
from torch.overrides import TorchFunctionMode
from torch.utils._foreach_utils import _get_fused_kernels_supported_devices
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("lazy", 0)
aten = torch.ops.aten
# By operator, the argument that may be on the CPU, besides scalars.
FROM_CPU = {
    aten.index: 1,
    aten.index_put: 1,
    aten.index_put_: 1,
    aten._index_put_impl_: 1,
    aten._pack_padded_sequence: 1,
}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise RuntimeError("a tensor has outlived its device")

    def tolist(self):
        return self.held.tolist()

    def untyped_storage(self):  # saving looks here for tied weights
        return self.held.untyped_storage()

    def __repr__(self):
        return f"OnDevice({self.held})"


@cache
def operators_without_mps_kernel():
    table = files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml").read_text()
    entries = {entry["func"].partition("(")[0]: entry for entry in yaml.load(table, yaml.CSafeLoader)}

    def backends(entry):
        delegate = entries.get(entry.get("structured_delegate"), {})
        return " ".join([*entry.get("dispatch", ()), *delegate.get("dispatch", ())]).replace(",", "").split()

    found = {name: backends(entry) for name, entry in entries.items()}
    return {
        name
        for name, keys in found.items()
        if "CPU" in keys and not any(key == "MPS" or key.startswith("Composite") for key in keys)
    }


def makes_the_cpu_wait(operator, args, kwargs):
    """As on CUDA: reading a value, a copy to the CPU, and a copy from it that is not `non_blocking`."""
    kind = operator.overloadpacket
    if kind is aten._to_copy and kwargs.get("device"):
        from_device = isinstance(args[0], OnDevice)
        return kwargs["device"].type == "cpu" if from_device else not kwargs.get("non_blocking")
    if kind is aten.copy_:
        return isinstance(args[0], OnDevice) != isinstance(args[1], OnDevice) and not any(args[2:])
    if kind in (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_):
        return any(type(index) is not OnDevice or index.dtype == torch.bool for index in tensors_in(args[1]))
    return kind in (aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select)


class Kernels(TorchDispatchMode):
    """`waits` counts how often the CPU would wait for work that it has queued on a GPU."""

    waits, busy = 0, False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, kind = dict(kwargs or {}), operator.overloadpacket
        inputs = {id(leaf.held): leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, OnDevice)}
        target = kwargs.get("device")
        if not inputs and (target is None or target.type != DEVICE.type):
            return operator(*args, **kwargs)
        if makes_the_cpu_wait(operator, args, kwargs):
            self.waits, self.busy = self.waits + self.busy, False
        elif not operator.is_view and kind is not aten._to_copy:
            self.busy = True
        if kind not in (aten.copy_, aten._to_copy):
            checked = [argument for place, argument in enumerate(args) if place != FROM_CPU.get(kind)]
            if any(type(leaf) is not OnDevice and leaf.ndim for leaf in tensors_in(checked, kwargs)):
                raise RuntimeError(f"{operator} was given tensors on two devices")
            if operator.name().removeprefix("aten::") in operators_without_mps_kernel():
                raise NotImplementedError(f"{operator} has no kernel for MPS")
        if target is not None:
            kwargs["device"] = torch.device("cpu")
        held_args, held_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.held, (args, kwargs))
        result = operator(*held_args, **held_kwargs)
        if kind is aten.copy_:
            return args[0]
        if kind is aten._pack_padded_sequence:  # the batch sizes stay on the CPU
            return OnDevice(result[0]), result[1]
        if target is not None and target.type == "cpu":
            return result
        return tree_map_only(
            torch.Tensor, lambda held: inputs[id(held)] if id(held) in inputs else OnDevice(held), result
        )


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class Functions(TorchFunctionMode):
    """What `Kernels` cannot see: attention as a whole, and Python's numbers and lists as they become tensors."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is F.scaled_dot_product_attention and isinstance(args[0], OnDevice) and kwargs.get("dropout_p"):
            raise NotImplementedError("scaled_dot_product_attention for MPS does not support dropout")
        if function in (torch.tensor, torch.as_tensor) and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], OnDevice):
            tensor, index, *value = args
            if value and isinstance(value[0], int | float):
                value = [torch.tensor(value[0], dtype=tensor.dtype).to(DEVICE)]
            args = (tensor, torch.tensor(index) if isinstance(index, list) else index, *value)
        return function(*args, **kwargs)


@contextmanager
def second_device():
    """Inside, every `RelationModel` is built on `DEVICE`. Gives the device's `Kernels`."""
    autocast = torch.autocast
    fused = [DEVICE.type if name == "mps" else name for name in _get_fused_kernels_supported_devices()]
    with (
        patch("etre_core.encoders.backbone.choose_device", lambda _: DEVICE),
        patch("torch.autocast", lambda name, *args, **kwargs: autocast(name.replace("lazy", "mps"), *args, **kwargs)),
        patch("torch.optim.optimizer._get_fused_kernels_supported_devices", lambda: fused),
        torch.autograd.set_multithreading_enabled(False),
        Functions(),
        Kernels() as kernels,
    ):
        yield kernels
