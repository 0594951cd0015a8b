"""Writes a model in one of its published forms. Needs the decoder examples' packages."""

import sys
from pathlib import Path


def export(form, model, folder):
    if form == "whisper":
        import transcribe

        transcribe.export(model, folder)
    elif form == "optimum":
        from optimum.exporters.onnx import main_export

        main_export(model, folder, task="text-generation-with-past", do_validation=False)
    elif form == "optimum-int8":
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(model, folder / "model.onnx")
    elif form == "optimum-4-bit":
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
        quantizer.process()
        quantizer.model.save_model_to_file(str(folder / "model.onnx"))
    else:
        import chat

        chat.export(model, folder, *{"builder": (), "builder-fp16": ("fp16", "webgpu")}[form])


if __name__ == "__main__":
    export(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
