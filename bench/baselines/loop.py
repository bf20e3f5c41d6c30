"""A tester's loop over ctypes: ready-made cases between guard zones, checked after each call.

    loop.py CALLS IMAGES PASSES LIBRARY...

After each pass it prints the seconds taken and the number of calls accepted.
`bench/src/speed/script.rs` describes the two files. Every check is a comparison or a search that
runs in C, and the gaps of strided outputs go unchecked, so the loop is as fast as Python allows.
"""

import ctypes
import sys
import time
from collections.abc import Iterator
from ctypes import addressof, byref, c_char, c_int, c_int64
from dataclasses import dataclass
from typing import Any, BinaryIO

TO_DEVICE, TO_HOST = 1, 2
FRONT, TAIL = 512, 4096
WAIT_MS = 5625
POISON = b"\xff"


@dataclass(slots=True)
class Tensor:
    dtype: int
    format: int
    offset: int
    start: int
    end: int
    guard_end: int
    is_output: bool
    poisoned_element: bytes
    shape: list[int]
    strides: list[int]
    storage: list[int]
    contents: bytes


@dataclass(slots=True)
class Call:
    operator: str
    arena_bytes: int
    launches: bool
    arguments: list[tuple[str, Any]]
    tensors: list[Tensor]


def read_tensor(words: list[int], image: bytes) -> Tensor:
    dtype, layout, offset, start, end, guard_end, is_output, width, rank, *dims = words
    geometry = dims[:rank], dims[rank : 2 * rank], dims[2 * rank :]
    contents = b"" if is_output else image[start:end]
    place = start, end, guard_end
    return Tensor(
        dtype, layout, offset, *place, bool(is_output), POISON * width, *geometry, contents
    )


def read_call(tokens: Iterator[str], images: BinaryIO) -> Call:
    operator = next(tokens)
    launches, arena_bytes, image_bytes, count = (int(next(tokens)) for _ in range(4))
    image = images.read(image_bytes)
    arguments: list[tuple[str, Any]] = []
    for _ in range(count):
        kind = next(tokens)
        words = [int(next(tokens)) for _ in range(int(next(tokens)))]
        arguments.append((kind, read_tensor(words, image) if kind == "t" else words))
    tensors = [value for kind, value in arguments if kind == "t"]
    return Call(operator, arena_bytes, bool(launches), arguments, tensors)


def declare(name: str, count: int, result: Any = c_int) -> Any:
    function = getattr(ctypes.CDLL(None), name)
    function.argtypes, function.restype = [ctypes.c_void_p] * count, result
    return function


def require(status: int) -> None:
    if status != 0:
        sys.exit(f"a call of the runtime returned {status}")


def array(values: list[int]) -> Any:
    made: Any = (c_int64 * len(values))()
    made[:] = values
    return made


class Device:
    def __init__(self, calls: list[Call]) -> None:
        self.memcpy = declare("aclrtMemcpy", 5)
        self.synchronize = declare("aclrtSynchronizeStreamWithTimeout", 2)
        self.error_text = declare("aclGetRecentErrMsg", 0, ctypes.c_char_p)
        self.destroy_executor = declare("aclDestroyAclOpExecutor", 1)
        self.create_tensor = declare("aclCreateTensor", 9, c_int64)
        self.create_scalar = declare("aclCreateScalar", 2, c_int64)
        self.create_array = declare("aclCreateIntArray", 2, c_int64)
        kinds = {"t": "Tensor", "s": "Scalar", "a": "IntArray"}
        self.destroy = {kind: declare(f"aclDestroy{name}", 1) for kind, name in kinds.items()}
        counts = {call.operator: len(call.arguments) + 2 for call in calls}
        self.first = {name: declare(f"{name}GetWorkspaceSize", n) for name, n in counts.items()}
        self.second = {name: declare(name, 4) for name in counts}

        require(declare("aclInit", 1)(None))
        require(declare("aclrtSetDevice", 1)(0))
        stream = c_int64()
        require(declare("aclrtCreateStream", 1)(byref(stream)))
        self.stream = stream.value
        size = max(call.arena_bytes for call in calls) + TAIL
        self.arena, self.workspace, self.workspace_bytes = self.allocate(size), 0, 0
        self.poison = POISON * size
        self.host = bytearray(size)
        self.host_address = addressof(c_char.from_buffer(self.host))
        self.objections = 0

    def allocate(self, size: int) -> int:
        address = c_int64()
        require(declare("aclrtMalloc", 3)(byref(address), size, 0))
        return address.value

    def run(self, call: Call) -> bool:
        if call.launches:
            self.copy_in(call)
        words = [self.create(kind, value) for kind, value in call.arguments]
        size, executor = c_int64(), c_int64()
        status: int = self.first[call.operator](*words, byref(size), byref(executor))
        if status == 0 and executor.value:
            if call.launches:
                status = self.launch(call, size.value, executor.value)
            else:
                self.destroy_executor(executor.value)
        self.error_text()
        for (kind, _), word in zip(call.arguments, words, strict=True):
            if kind != "w":
                self.destroy[kind](word)
        return status == 0

    def copy_in(self, call: Call) -> None:
        size = call.arena_bytes
        ctypes.memset(self.host_address, POISON[0], size)
        for tensor in call.tensors:
            if not tensor.is_output:
                self.host[tensor.start : tensor.end] = tensor.contents
        require(self.memcpy(self.arena, size, self.host_address, size, TO_DEVICE))

    def create(self, kind: str, value: Any) -> Any:
        if kind == "t":
            shape, storage = value.shape, value.storage
            return self.create_tensor(
                array(shape),
                len(shape),
                value.dtype,
                array(value.strides),
                value.offset,
                value.format,
                array(storage),
                len(storage),
                self.arena + value.start,
            )
        if kind == "s":
            return self.create_scalar(array(value[1:]), value[0])
        if kind == "a":
            return self.create_array(array(value), len(value))
        return value[0]

    def launch(self, call: Call, size: int, executor: int) -> int:
        if size > self.workspace_bytes:
            self.workspace, self.workspace_bytes = self.allocate(FRONT + 2 * size + TAIL), 2 * size
        start = self.workspace + FRONT if size else 0
        guards = [(self.workspace, FRONT), (start + size, TAIL)] if size else []
        for address, length in guards:
            require(self.memcpy(address, length, self.poison, length, TO_DEVICE))
        status: int = self.second[call.operator](start, size, executor, self.stream)
        require(self.synchronize(self.stream, WAIT_MS))
        if status == 0:
            self.check_arena(call)
            for address, length in guards:
                require(self.memcpy(self.host_address, length, address, length, TO_HOST))
                self.objections += not self.is_poison(0, length)
        return status

    def check_arena(self, call: Call) -> None:
        size, host = call.arena_bytes, self.host
        require(self.memcpy(self.host_address, size, self.arena, size, TO_HOST))
        for tensor in call.tensors:
            start, end = tensor.start, tensor.end
            if tensor.is_output:
                is_sound = host.find(tensor.poisoned_element, start, end) < 0
            else:
                is_sound = host.startswith(tensor.contents, start)
            is_guarded = self.is_poison(start - FRONT, start) & self.is_poison(
                end, tensor.guard_end
            )
            self.objections += not (is_sound and is_guarded)

    def is_poison(self, start: int, end: int) -> bool:
        return self.host.startswith(memoryview(self.poison)[: end - start], start)


def main() -> None:
    calls_path, images_path, passes, *libraries = sys.argv[1:]
    for library in libraries:
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    with open(calls_path, encoding="utf-8") as lines, open(images_path, "rb") as images:
        calls = [read_call(iter(line.split()), images) for line in lines]
    device = Device(calls)
    for _ in range(int(passes)):
        started = time.perf_counter()
        accepted = sum(map(device.run, calls))
        print(time.perf_counter() - started, accepted, flush=True)


if __name__ == "__main__":
    main()
