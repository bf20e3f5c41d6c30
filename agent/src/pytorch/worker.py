"""Computes reference results with PyTorch on the CPU.

The first line is JSON with the source of the installed modules. A request is a line `SIZE JSON` and
so many bytes of tensors. A reply is a line of JSON with the sizes of the results, and then those.
"""

import importlib
import inspect
import json
import os
import signal
import sys
import traceback
import warnings
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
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


class Installed(Loader):
    """Imports the shipped references and the operator's own, which the agent sends as text."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None, /) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package="." not in name) if name in self.sources else None

    def exec_module(self, module: ModuleType) -> None:
        code = compile(self.sources[module.__name__], module.__name__, "exec")
        exec(code, vars(module))  # noqa: S102 - the text is the agent's own, never a contract's

    def resolve(self, path: str) -> Any:
        """A public function that an installed module defines, and none that it only imports."""
        module, _, name = path.rpartition(".")
        if module in self.sources and not name.startswith("_"):
            function = vars(importlib.import_module(module)).get(name)
            if inspect.isfunction(function) and function.__module__ == module:
                return function
        raise ValueError(f"{path} is no installed reference")


def resolve(path: str) -> Any:
    """Contracts come over the network, so of PyTorch they may name only tensor operations."""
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
    dtype = getattr(torch, value["dtype"])
    if "bytes" not in value:
        return torch.zeros(value["shape"], dtype=widened(dtype, widen))
    data = bytearray(tensors[slice(*value["bytes"])])
    tensor = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return tensor.to(widened(dtype, widen)).reshape(value["shape"])


def packed(result: torch.Tensor, dtype: str) -> bytearray:
    flat = result.to(getattr(torch, dtype)).resolve_conj().reshape(-1)
    data = bytearray(flat.numel() * flat.element_size())
    if data:
        torch.frombuffer(data, dtype=flat.dtype).copy_(flat)
    return data


def plain(name: str) -> str:
    """So that `atten_mask` asks for `attenMaskOptional`."""
    return name.replace("_", "").lower().removesuffix("optional")


def asked_for(function: Any, request: dict[str, Any]) -> dict[str, Any]:
    """The call's arguments for those parameters of the function that the contract leaves open."""
    named = {plain(name): value for name, value in request["named"].items()}
    parameters = list(inspect.signature(function).parameters)[len(request["args"]) :]
    return {name: named[plain(name)] for name in parameters if plain(name) in named}


def check_fit(results: Any, outputs: list[dict[str, Any] | None]) -> None:
    if any(outputs[len(results) :]):
        raise ValueError(f"{len(results)} results for {len(outputs)} outputs")
    for index, (result, output) in enumerate(zip(results, outputs, strict=False)):
        if result is None or output is None:
            continue
        if list(result.shape) != output["shape"]:
            shapes = f"{list(result.shape)}, not {output['shape']}"
            raise ValueError(f"result {index} has shape {shapes}")
        if result.is_floating_point() != getattr(torch, output["dtype"]).is_floating_point:
            raise ValueError(f"result {index} is {result.dtype}, for {output['dtype']}")


def compute(
    request: dict[str, Any], tensors: memoryview, installed: Installed
) -> list[bytearray | None]:
    widen, is_installed = request["widen"], request["named"] is not None
    function = (installed.resolve if is_installed else resolve)(request["function"])
    given = {**(asked_for(function, request) if is_installed else {}), **request["kwargs"]}
    kwargs = {key: argument(value, widen, tensors) for key, value in given.items()}
    returned = function(*argument(request["args"], widen, tensors), **kwargs)
    results = returned if isinstance(returned, (tuple, list)) else [returned]
    if is_installed:
        results = [one for part in results for one in (part if isinstance(part, list) else [part])]
        check_fit(results, request["results"])
    return [
        None if result is None or output is None else packed(result, output["dtype"])
        for result, output in zip(results, request["results"], strict=False)
    ]


def refusal(error: Exception, installed: Installed) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    places = [f" ({at.filename}:{at.lineno})" for at in frames if at.filename in installed.sources]
    return f"{type(error).__name__}: {error}"[:300] + "".join(places[-1:])


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print(json.dumps(str(torch.__version__)), flush=True)
    # What a reference prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    installed = Installed(json.loads(sys.stdin.buffer.readline()))
    sys.meta_path.insert(0, installed)
    while line := sys.stdin.buffer.readline():
        size, request = line.split(b" ", 1)
        tensors = memoryview(sys.stdin.buffer.read(int(size)))
        signal.alarm(CALL_SECONDS)
        try:
            results = compute(json.loads(request), tensors, installed)
            reply: dict[str, Any] = {"Ok": [None if one is None else len(one) for one in results]}
        except Exception as error:  # noqa: BLE001 - whatever PyTorch refuses has no reference
            results, reply = [], {"Err": refusal(error, installed)}
        signal.alarm(0)
        replies.writelines([json.dumps(reply).encode(), b"\n", *filter(None, results)])
        replies.flush()


main()
