"""Converts a published image tower for each variant of runtimes.py, and saves its inputs and float32 embeddings.

Usage: MODEL DIRECTORY BATCH_SIZE IMAGE... The first BATCH_SIZE images are the inputs. The others calibrate.
"""

import json
import sys
from pathlib import Path

import nncf
import numpy as np
import openvino
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

DYNAMIC_SHAPES = [{0: Dim("batch_size")}]


class ImageTower(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        model_class = transformers.SiglipVisionModel if "siglip" in name else transformers.Dinov2Model
        self.model = model_class.from_pretrained(name)

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images).pooler_output


def convert_to_openvino(program: ExportedProgram, calibration: Tensor, directory: Path) -> None:
    model = openvino.convert_model(program)
    openvino.save_model(model, directory / "openvino-fp32.xml", compress_to_fp16=False)
    dataset = nncf.Dataset(list(calibration.numpy()[:, None]))
    static = nncf.quantize(model, dataset, subset_size=len(calibration), model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(static, directory / "openvino-int8-static.xml", compress_to_fp16=False)
    compressed = nncf.compress_weights(openvino.Core().read_model(directory / "openvino-fp32.xml"))
    openvino.save_model(compressed, directory / "openvino-int8-weights.xml", compress_to_fp16=False)


def convert_to_onnx(program: ExportedProgram, directory: Path) -> None:
    path = directory / "onnxruntime-fp32.onnx"
    torch.onnx.export(program, f=path, dynamic_shapes=DYNAMIC_SHAPES, opset_version=23, external_data=False)
    # Without VNNI, products of full-range weights saturate.
    quantize_dynamic(
        path,
        directory / "onnxruntime-int8-dynamic.onnx",
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range="vnni" not in Path("/proc/cpuinfo").read_text(),
    )
    quantizer = MatMulNBitsQuantizer(str(path), bits=8, is_symmetric=True, accuracy_level=4)  # 4: 8-bit activations.
    quantizer.process()
    quantizer.model.save_model_to_file(str(directory / "onnxruntime-int8-blocks.onnx"))


def main() -> None:
    name, directory, batch_size, files = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]
    processor_class = transformers.SiglipImageProcessorPil if "siglip" in name else transformers.BitImageProcessorPil
    images = processor_class.from_pretrained(name)([Image.open(file) for file in files], return_tensors="pt")
    inputs, calibration = images.pixel_values[:batch_size], images.pixel_values[batch_size:]
    tower = ImageTower(name).eval().requires_grad_(False)
    program = torch.export.export(tower, (inputs[:2],), dynamic_shapes=DYNAMIC_SHAPES)
    convert_to_openvino(program, calibration, directory)
    convert_to_onnx(program, directory)
    np.save(directory / "inputs.npy", inputs.numpy())
    request = {"model": name, "files": json.dumps(files[:batch_size]), "precision": "auto"}
    save_file({}, directory / "probe.safetensors", request)
    (directory / "reference.json").write_text(json.dumps({"files": files, "embeddings": tower(inputs).tolist()}))


if __name__ == "__main__":
    main()
