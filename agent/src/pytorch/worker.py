"""Computes reference results with PyTorch on the CPU.

A request is a line `SIZE JSON` and so many bytes of tensors. A reply is a line of JSON with the
sizes of the results, and then those.
"""

import json
import signal
import sys
import warnings
from typing import Any

import torch

CALL_SECONDS = 30
NAMESPACES: dict[str, Any] = {
    "torch": torch,
    "torch.Tensor": torch.Tensor,
    "torch.ops.aten": torch.ops.aten,
    "torch.linalg": torch.linalg,
    "torch.special": torch.special,
    "torch.fft": torch.fft,
    "torch.nn.functional": torch.nn.functional,
}
# ATen has these too, and they reach beyond their arguments.
FORBIDDEN = {"save", "from_file", "warn", "_print", "set_", "manual_seed"}


def resolve(path: str) -> Any:
    """Contracts come over the network, so they may name tensor operations and nothing else."""
    prefix, _, name = path.rpartition(".")
    if prefix in NAMESPACES and name not in FORBIDDEN and not name.startswith("__"):
        function = getattr(NAMESPACES[prefix], name)
        aten_names = (name, f"{prefix.removeprefix('torch.')}_{name}")
        is_functional = getattr(function, "__module__", "") == "torch.nn.functional"
        is_operation = any(hasattr(torch.ops.aten, aten) for aten in aten_names)
        if callable(function) and (is_operation or is_functional and not name.startswith("_")):
            return function
    raise ValueError(f"{path} is no tensor operation")


def widened(dtype: torch.dtype, widen: bool) -> torch.dtype:
    if widen and dtype.is_complex:
        return torch.complex128
    return torch.float64 if widen and dtype.is_floating_point else dtype


def argument(value: Any, widen: bool, tensors: memoryview) -> Any:
    if isinstance(value, list):
        return [argument(member, widen, tensors) for member in value]
    if isinstance(value, str) and isinstance(vars(torch).get(value), torch.dtype):
        return widened(vars(torch)[value], widen)
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    dtype, data = getattr(torch, value["dtype"]), bytearray(tensors[slice(*value["bytes"])])
    tensor = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return tensor.to(widened(dtype, widen)).reshape(value["shape"])


def packed(result: torch.Tensor, dtype: str) -> bytearray:
    flat = result.to(getattr(torch, dtype)).resolve_conj().reshape(-1)
    data = bytearray(flat.numel() * flat.element_size())
    if data:
        torch.frombuffer(data, dtype=flat.dtype).copy_(flat)
    return data


def compute(request: dict[str, Any], tensors: memoryview) -> list[bytearray | None]:
    widen = request["widen"]
    kwargs = {key: argument(value, widen, tensors) for key, value in request["kwargs"].items()}
    returned = resolve(request["function"])(*argument(request["args"], widen, tensors), **kwargs)
    results = returned if isinstance(returned, (tuple, list)) else [returned]
    return [
        None if result is None or dtype is None else packed(result, dtype)
        for result, dtype in zip(results, request["results"], strict=False)
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print(json.dumps(str(torch.__version__)), flush=True)
    while line := sys.stdin.buffer.readline():
        size, request = line.split(b" ", 1)
        tensors = memoryview(sys.stdin.buffer.read(int(size)))
        signal.alarm(CALL_SECONDS)
        try:
            results = compute(json.loads(request), tensors)
            reply: dict[str, Any] = {"Ok": [None if one is None else len(one) for one in results]}
        except Exception as error:  # noqa: BLE001 - whatever PyTorch refuses has no reference
            results, reply = [], {"Err": f"{type(error).__name__}: {error}"[:300]}
        signal.alarm(0)
        sys.stdout.buffer.writelines([json.dumps(reply).encode(), b"\n", *filter(None, results)])
        sys.stdout.buffer.flush()


main()
