"""Converts small models, loads them in transformers, and compares with our own dequantization.

A test is skipped, with the reason, where the installed loaders cannot run its scheme.
"""

import importlib.metadata
import json
import pathlib
import subprocess
import tempfile
import unittest
from typing import Any

import torch
import transformers

ROOT = pathlib.Path(__file__).resolve().parents[3]
JAR = ROOT / "cli/target/narrowcast-cli.jar"
SIZES = {
    "vocab_size": 384,
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}


def narrowcast(*arguments: str | pathlib.Path) -> str:
    command: list[str | pathlib.Path] = ["java", "-XX:TieredStopAtLevel=1", "-jar", JAR, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def has(package: str, *least: int) -> bool:
    try:
        version = importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return False
    return tuple(int(part) for part in version.split(".")[: len(least)]) >= least


needs_compressed_tensors = unittest.skipUnless(
    has("compressed-tensors", 0, 14), "needs compressed-tensors"
)
needs_mx = unittest.skipUnless(
    has("compressed-tensors", 0, 18), "needs compressed-tensors 0.18, to decompress MX formats"
)
needs_fp8_on_the_cpu = unittest.skipUnless(
    has("transformers", 5), "transformers 4 needs a GPU for fp8 tiles"
)


class Loaders(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source = self.folder / "model"
        self.result = self.folder / "quantized"
        torch.manual_seed(1)

    def save(self, config: Any, dtype: torch.dtype) -> None:
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
        model.save_pretrained(self.source, max_shard_size="400KB")

    def logits(self, folder: pathlib.Path) -> Any:
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype="auto", output_loading_info=True
        )
        self.assertEqual({key: names for key, names in report.items() if names}, {})
        with torch.no_grad():
            return model(torch.arange(24).view(1, 24) * 7).logits.float()

    def check(self, scheme: str, error: float, dtype: str, *options: str, **settings: Any) -> None:
        """The loader's logits equal those of our dequantized model, and are near the original's."""
        kind = settings.pop("model_type", "llama")
        self.save(
            transformers.AutoConfig.for_model(kind, **SIZES, **settings), getattr(torch, dtype)
        )
        restored = self.folder / "restored"
        narrowcast("convert", self.source, self.result, "--to", scheme, *options)
        narrowcast("convert", self.result, restored, "--to", dtype)
        self.assertNotIn("quantization_config", json.loads((restored / "config.json").read_text()))
        self.assertTrue((restored / "generation_config.json").exists())
        loaded, original = self.logits(self.result), self.logits(self.source)
        torch.testing.assert_close(loaded, self.logits(restored), rtol=0, atol=0)
        self.assertTrue(0 < (loaded - original).norm() / original.norm() < error)

    @needs_fp8_on_the_cpu
    def test_fp8_by_tile(self) -> None:
        self.check("e4m3fn/128x128", 0.08, "bfloat16")

    @needs_fp8_on_the_cpu
    def test_fp8_by_tile_with_experts_and_a_tied_head(self) -> None:
        experts = {"model_type": "mixtral", "num_local_experts": 2, "tie_word_embeddings": True}
        self.check("e4m3fn/128x128", 0.08, "float32", "--except", "*.o_proj.*", **experts)

    @needs_compressed_tensors
    def test_fp8_by_row(self) -> None:
        self.check("e4m3fn/row", 0.08, "bfloat16", tie_word_embeddings=True)

    @needs_compressed_tensors
    def test_fp8_by_tensor(self) -> None:
        self.check("e4m3fn/tensor", 0.08, "float16", "--except", "*.o_proj.*")

    @needs_compressed_tensors
    def test_int8_by_row(self) -> None:
        self.check("int8/row", 0.02, "float32")

    @needs_compressed_tensors
    def test_a_head_with_another_name(self) -> None:
        self.check("e4m3fn/row", 0.08, "bfloat16", model_type="gpt_neox")

    @needs_mx
    def test_mxfp8(self) -> None:
        self.check("mxfp8", 0.08, "bfloat16")

    @needs_mx
    def test_mxfp4(self) -> None:
        self.check("mxfp4", 0.35, "bfloat16")

    @needs_compressed_tensors
    def test_nvfp4(self) -> None:
        self.check("nvfp4", 0.3, "bfloat16")

    @needs_mx
    def test_mxfp4_with_experts(self) -> None:
        self.check("mxfp4", 0.35, "bfloat16", model_type="mixtral", num_local_experts=2)

    def test_another_scheme_is_announced_and_does_not_load_as_garbage(self) -> None:
        self.save(transformers.AutoConfig.for_model("llama", **SIZES), torch.bfloat16)
        report = narrowcast("convert", self.source, self.result, "--to", "e5m2/64")
        self.assertIn("only Narrowcast", report)
        with self.assertRaisesRegex(ValueError, "quant_method"):
            self.logits(self.result)


if __name__ == "__main__":
    unittest.main(verbosity=2)
