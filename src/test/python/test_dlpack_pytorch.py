"""Shares tensors with real PyTorch through the C ABI's DLPack functions, on each device present."""

import ctypes
import os
import pathlib
import re
import sys
import unittest
from ctypes import byref, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np
import torch

ROOT = pathlib.Path(__file__).resolve().parents[3]
BUILT = sorted(ROOT.glob("target/native/lib/org/narrowcast/internal/*/libnarrowcast.so"))
LIBRARY = ctypes.CDLL(os.environ.get("NARROWCAST_LIBRARY") or str(BUILT[-1]))
LIBRARY.ncast_last_error.restype = ctypes.c_char_p
TABLE = (ROOT / "src/main/cpp/include/narrowcast/types.h").read_text()
IDS = {name.lower(): int(number) for name, number in re.findall(r"ROW\((\w+), +(\d+),", TABLE)}
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
FLOATS = ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]
FLOATS += ["float8_e4m3fnuz", "float8_e5m2fnuz", "complex32", "complex64", "complex128"]
VALUES = [[0, 0.25, -0.5, 1], [1.5, -2, 3, 4]]

Release = ctypes.CFUNCTYPE(None, c_void_p)
CAPSULE, USED_CAPSULE = b"dltensor_versioned", b"used_dltensor_versioned"
python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype = c_void_p
python.PyCapsule_New.restype = ctypes.py_object


class Buffer(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("count", c_int64), ("type", c_int32), ("device", c_int32)]


def check(status: int) -> None:
    if status != 0:
        raise ValueError(LIBRARY.ncast_last_error().decode())


def take(producer: Any) -> tuple[c_void_p, Buffer, list[int], int]:
    """Consumes a capsule, as from_dlpack does."""
    capsule = ctypes.py_object(producer.__dlpack__(max_version=(1, 1)))
    managed = c_void_p(python.PyCapsule_GetPointer(capsule, CAPSULE))
    buffer, shape, dimensions, read_only = Buffer(), (c_int64 * 64)(), c_int32(), c_int32()
    check(
        LIBRARY.ncast_dlpack_read(
            managed, byref(buffer), shape, byref(dimensions), byref(read_only)
        )
    )
    python.PyCapsule_SetName(capsule, USED_CAPSULE)
    return managed, buffer, shape[: dimensions.value], read_only.value


def give(buffer: Buffer, shape: list[int], release: object = None) -> torch.Tensor:
    managed, sides = c_void_p(), (c_int64 * len(shape))(*shape)
    check(
        LIBRARY.ncast_dlpack_create(
            byref(buffer), sides, len(shape), 0, release, None, byref(managed)
        )
    )
    return torch.from_dlpack(python.PyCapsule_New(managed, CAPSULE, None))


class PyTorch(unittest.TestCase):
    def test_each_float_type_goes_both_ways_without_a_copy(self) -> None:
        for device in DEVICES:
            for name in FLOATS:
                with self.subTest(device=device, type=name):
                    original = (
                        torch.tensor([[9] * 4] + VALUES).to(getattr(torch, name)).to(device)[1:]
                    )
                    managed, buffer, shape, _ = take(original)
                    self.assertEqual((buffer.type, shape), (IDS[name], [2, 4]))
                    wide = torch.zeros(2, 4, dtype=torch.complex128, device=device)
                    output = Buffer(wide.data_ptr(), 8, IDS["complex128"], buffer.device)
                    check(LIBRARY.ncast_cast(byref(buffer), byref(output), None, None))
                    self.assertEqual(wide.tolist(), VALUES)
                    back = give(buffer, shape)
                    self.assertEqual((back.dtype, back.device), (original.dtype, original.device))
                    self.assertEqual(
                        (back.data_ptr(), back.stride()), (original.data_ptr(), (4, 1))
                    )
                    check(LIBRARY.ncast_dlpack_delete(managed))

    def test_packed_and_scale_types(self) -> None:
        for name, ours, values in [
            ("float4_e2m1fn_x2", "float4_e2m1fn", [0.5, 1, 0, 4]),
            ("float8_e8m0fnu", "float8_e8m0fnu", [2.0 ** (0x21 - 127), 2.0 ** (0x60 - 127)]),
        ]:
            original = torch.tensor([[0x21, 0x60]], dtype=torch.uint8).view(getattr(torch, name))
            _, buffer, shape, _ = take(original)
            self.assertEqual((buffer.type, shape), (IDS[ours], [1, len(values)]))
            wide = torch.zeros(len(values))
            output = Buffer(wide.data_ptr(), len(values), IDS["float32"], -1)
            check(LIBRARY.ncast_cast(byref(buffer), byref(output), None, None))
            self.assertEqual(wide.tolist(), values)
            back = give(buffer, shape)
            self.assertEqual((back.dtype, back.shape), (original.dtype, original.shape))

    def test_e4m3b15_arrives_as_uint8_and_is_released_with_the_last_view(self) -> None:
        memory = (ctypes.c_uint8 * 2)(0x68, 0xF0)
        releases: list[int] = []
        release = Release(releases.append)
        view = give(Buffer(ctypes.addressof(memory), 2, IDS["float8_e4m3b15"], -1), [2], release)[
            1:
        ]
        self.assertEqual((view.dtype, view.tolist(), len(releases)), (torch.uint8, [0xF0], 0))
        del view
        self.assertEqual(len(releases), 1)

    def test_the_producers_deleter_and_read_only_flag(self) -> None:
        array = np.zeros(3)
        array.flags.writeable = False
        before = sys.getrefcount(array)
        managed, _, _, read_only = take(array)
        self.assertEqual((read_only, sys.getrefcount(array)), (1, before + 1))
        check(LIBRARY.ncast_dlpack_delete(managed))
        self.assertEqual(sys.getrefcount(array), before)

    def test_a_transpose_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "not contiguous"):
            take(torch.zeros(2, 3).T)


if __name__ == "__main__":
    unittest.main()
