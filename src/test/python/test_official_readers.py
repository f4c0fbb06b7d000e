"""Checks Narrowcast's files against the official safetensors and NumPy readers and writers."""

import json
import pathlib
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import torch
from safetensors.torch import load_file, save_file

ROOT = pathlib.Path(__file__).resolve().parents[3]
JAR = ROOT / "cli/target/narrowcast-cli.jar"
SIX = [[0, 0.25, -0.5], [1.5, -2, 3]]
NAME = 'poids/é 权重 "\\\n'


def narrowcast(*arguments: str | pathlib.Path) -> str:
    command: list[str | pathlib.Path] = ["java", "-XX:TieredStopAtLevel=1", "-jar", JAR, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class OfficialReaders(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source = self.folder / "in.safetensors"
        self.result = self.folder / "out.safetensors"
        torch.manual_seed(1)

    def convert(self, tensors: dict[str, torch.Tensor], *options: str) -> Any:
        save_file(tensors, self.source, {"format": "pt"})
        narrowcast("convert", self.source, self.result, *options)
        return load_file(self.result)

    def test_each_dtype_is_read(self) -> None:
        six = torch.tensor(SIX)
        floats = ["float64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
        others = ["bool", "uint8", "int8", "int16", "uint16", "int32", "int64", "complex64"]
        tensors = {name: six.to(getattr(torch, name)) for name in floats}
        tensors |= {name: six.abs().to(getattr(torch, name)) for name in others}
        tensors |= {NAME: six, "scalar": torch.tensor(1.5).half(), "empty": torch.zeros(0, 3)}
        result = self.convert(tensors, "--to", "float32")
        self.assertEqual(result.keys(), tensors.keys())
        for name, tensor in tensors.items():
            wanted = tensor if name in others else tensor.float()
            torch.testing.assert_close(result[name], wanted, rtol=0, atol=0, msg=name)
        with safetensors.safe_open(self.result, "pt") as file:
            self.assertEqual(file.metadata(), {"format": "pt"})

    def test_casts_are_pytorchs(self) -> None:
        values = torch.randn(33, 77)
        for name in ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2"]:
            result = self.convert({"w": values}, "--to", name)["w"]
            wanted = values.to(getattr(torch, name))
            self.assertEqual(result.dtype, wanted.dtype)
            self.assertTrue(torch.equal(result.view(torch.uint8), wanted.view(torch.uint8)), name)

    def test_types_that_safetensors_lacks_open_as_bytes(self) -> None:
        for name, size in [("e4m3b15", 6), ("complex128", 96), ("float80", 96), ("e2m1fn", 3)]:
            result = self.convert({"w": torch.tensor(SIX)}, "--to", name)["w"]
            self.assertEqual((result.dtype, result.numel()), (torch.uint8, size))

    def test_scales_follow_the_conventions_and_multiply(self) -> None:
        values = torch.randn(300, 200)
        padded = torch.nn.functional.pad(values.abs(), (0, 56, 0, 84))
        cases: list[tuple[str, str, torch.Tensor, Callable[[torch.Tensor], torch.Tensor]]] = [
            ("tensor", "w_scale", values.abs().max(), lambda scale: scale),
            ("row", "w_scale", values.abs().amax(1, keepdim=True), lambda scale: scale),
            (
                "128x128",
                "w_scale_inv",
                padded.view(3, 128, 2, 128).amax((1, 3)),
                lambda scale: torch.kron(scale, torch.ones(128, 128))[:300, :200],
            ),
        ]
        for blocks, name, amax, spread in cases:
            scale = amax / torch.tensor(448.0)
            codes = (values / spread(scale)).to(torch.float8_e4m3fn)
            ours = self.convert({"w": values}, "--to", f"e4m3fn/{blocks}")
            torch.testing.assert_close(ours[name], scale, rtol=0, atol=0)
            self.assertTrue(torch.equal(ours["w"].float(), codes.float()), blocks)
            restored = self.convert({"w": codes, name: scale}, "--to", "bf16")
            self.assertEqual(list(restored), ["w"])
            self.assertTrue(torch.equal(restored["w"], (codes.float() * spread(scale)).bfloat16()))

    def test_mxfp4_is_pytorchs_packed_type(self) -> None:
        values = torch.tensor([0.5, -1, 1.5, 6] * 16).view(2, 32) / 8
        result = self.convert({"w": values}, "--to", "mxfp4")
        self.assertEqual(result["w"].dtype, torch.float4_e2m1fn_x2)
        self.assertEqual(result["w"].view(torch.uint8).tolist(), [[0xA1, 0x73] * 8] * 2)
        self.assertEqual(result["w_scale"].float().tolist(), [[1 / 8]] * 2)

    def test_shards_keep_an_index_that_finds_every_tensor(self) -> None:
        names = {"a": "1.safetensors", "b": "2.safetensors"}
        for name, shard in names.items():
            save_file({name: torch.tensor(SIX)}, self.folder / shard)
        index = "model.safetensors.index.json"
        (self.folder / index).write_text(json.dumps({"weight_map": names}))
        out = self.folder / "out"
        narrowcast("convert", self.folder, out, "--to", "int8/row")
        written = json.loads((out / index).read_text())
        sizes = [
            load_file(out / shard)[name].nbytes for name, shard in written["weight_map"].items()
        ]
        self.assertEqual(sizes, [6, 8, 6, 8])
        self.assertEqual(written["metadata"]["total_size"], 28)

    def test_numpy_arrays_of_every_layout(self) -> None:
        cube = np.arange(24).reshape(2, 3, 4) / 4
        arrays = {
            code: cube.astype(code) for code in ["<f2", ">f2", ">f4", ">f8", ">c8", ">i4", "?"]
        }
        arrays |= {"long": cube.astype(np.longdouble), "fortran": np.asfortranarray(cube)}
        arrays |= {"scalar": np.float32(1.5), "empty": np.zeros((0, 3)), "é": cube}
        for save in [np.savez, np.savez_compressed]:
            save(self.folder / "in.npz", **arrays)
            narrowcast(
                "convert", self.folder / "in.npz", self.folder / "out.npz", "--to", "float32"
            )
            with np.load(self.folder / "out.npz") as result:
                self.assertEqual(sorted(result), sorted(arrays))
                for name, array in arrays.items():
                    wanted = (
                        np.float32 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
                    )
                    np.testing.assert_array_equal(result[name], array.astype(wanted), strict=True)

    def test_ml_dtypes_arrays_go_both_ways(self) -> None:
        source, result = self.folder / "in.npy", self.folder / "out.npy"
        for old, new in [("bfloat16", "float8_e4m3fn"), ("float8_e5m2", "bfloat16")]:
            np.save(source, np.array(SIX).astype(getattr(ml_dtypes, old)))
            narrowcast("convert", source, result, "--from", old, "--to", new)
            self.assertEqual(np.load(result).view(getattr(ml_dtypes, new)).tolist(), SIX)


if __name__ == "__main__":
    unittest.main()
