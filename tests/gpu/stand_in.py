"""A stand-in GPU: its tensors hold real values, computed on the CPU, but obey a GPU's rules.

Mixing them with CPU tensors fails, as does NumPy's view of one. float64 fails too, as it does on Apple's MPS.
In its sync debug mode, so does all that would make the host wait for a CUDA card. PyTorch cannot unregister
a device, so this runs other programs: python stand_in.py SCRIPT [ARGUMENT...]
"""

import runpy
import sys
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
NAME = "standin"
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default}
READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

operators = set()  # all that have run on the device
_may_wait = [True]


@contextmanager
def _waiting(allowed):
    _may_wait.append(allowed)
    try:
        yield
    finally:
        _may_wait.pop()


def _wait(reason):
    if not _may_wait[-1]:
        raise RuntimeError(f"The host would wait for the device: {reason}")


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @torch.inference_mode(False)  # a subclass's views cannot be inference tensors
    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=f"{NAME}:0", **layout
        )
        tensor.values = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.values})"

    def __format__(self, style):
        return format(self.cpu(), style)

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def __reduce_ex__(self, protocol):
        raise TypeError("A device's tensor must not be sent to another process")

    def tolist(self):
        return self.cpu().tolist()


def _run(operator, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    from_device = any(isinstance(tensor, OnDevice) for tensor in tensors)
    to_device = kwargs["device"].type == NAME if kwargs.get("device") else from_device
    if not (from_device or to_device):
        return operator(*args, **kwargs)
    _check(operator, args, kwargs, tensors, to_device)
    operators.add(operator)

    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.values, (args, kwargs))
    result = operator(*plain_args, **plain_kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
    if torch.Tag.inplace_view in operator.tags:
        return return_and_correct_aliasing(operator, args, kwargs, OnDevice(result))
    if operator._schema.is_mutable and args and result is plain_args[0]:
        return args[0]
    return tree_map_only(torch.Tensor, OnDevice, result) if to_device else result


def _check(operator, args, kwargs, tensors, to_device):
    on_cpu = [tensor for tensor in tensors if not isinstance(tensor, OnDevice)]
    if operator is aten._to_copy.default:
        if not to_device or (on_cpu and not kwargs.get("non_blocking")):
            _wait("a copy")
    elif operator is aten.copy_.default:
        if any(tensor.ndim for tensor in on_cpu):
            _wait("a copy")
    elif operator in INDEXING:
        indices = [index for index in args[1] if index is not None]
        if not isinstance(args[0], OnDevice) or any(
            not isinstance(v, OnDevice) and v.ndim for v in args[2:3]
        ):
            raise RuntimeError(f"{operator} mixes a CPU tensor with the device's")
        if any(index.dtype == torch.bool or not isinstance(index, OnDevice) for index in indices):
            _wait("an index that is a mask, or is on the CPU")
    elif any(tensor.ndim for tensor in on_cpu) and not kwargs.get("device"):
        raise RuntimeError(f"{operator} mixes a CPU tensor with the device's")
    elif READS_VALUES & set(operator.tags):
        _wait(operator)


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


class _RecurrentLayers(TorchFunctionMode):
    """On any GPU these choose fused kernels that the CPU lacks, so they go to the CPU whole."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function not in (torch.lstm, torch.lstm_cell):
            return function(*args, **kwargs or {})
        (device,) = {leaf.device for leaf in tree_leaves(args) if isinstance(leaf, torch.Tensor)}
        result = function(*tree_map_only(torch.Tensor, lambda tensor: _Move.apply(tensor, "cpu"), args))
        return tree_map_only(torch.Tensor, lambda tensor: _Move.apply(tensor, device), result)


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, device):
        context.origin = tensor.device
        with _waiting(True):
            return tensor.to(device, copy=True)

    @staticmethod
    def backward(context, gradient):
        return _Move.apply(gradient, context.origin), None


class _Driver(backend_registration._DummyBackendModule):
    """`torch.standin`, after `torch.cuda`."""

    operators = operators

    def set_sync_debug_mode(self, mode):
        _may_wait[0] = mode != "error"

    def get_rng_state(self, device):
        return torch.get_rng_state()

    def set_rng_state(self, state, device):
        torch.set_rng_state(state)


def install():
    backend_registration._setup_privateuseone_for_python_backend(NAME, _Driver())
    torch._C._set_only_lift_cpu_tensors(True)  # so that `torch.tensor(..., device=...)` shows as a copy
    torch.autograd.set_multithreading_enabled(False)
    _Operators().__enter__()
    _RecurrentLayers().__enter__()


if __name__ == "__main__":
    install()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
