"""Write the 4-bit weights of an export by ONNX Runtime GenAI's builder as GGUF: FOLDER FILE.

Its blocks of 32 are llama.cpp's Q4_0, so the codes stay as they are. The scales become fp16.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import onnx

from tools.bench.case import Array

BLOCK = 32


def to_q4_0(codes: Array, scales: Array) -> Array:
    """ONNX has neighbours in a byte, and GGUF the elements that are 16 apart."""
    if codes.shape[2] != BLOCK // 2:
        sys.exit("error: the export's weights are not in 4-bit blocks of 32")
    steps = np.stack([codes & 15, codes >> 4], axis=-1).reshape(*codes.shape[:2], 2, BLOCK // 2)
    halves = scales.astype(np.float16).reshape(*codes.shape[:2], 1).view(np.uint8)
    blocks: Array = np.concatenate([halves, steps[:, :, 0] | steps[:, :, 1] << 4], axis=2)
    return blocks.reshape(len(codes), -1)


def interleave(rows: Array, head_size: int) -> Array:
    """llama.cpp rotates neighbouring channels, where the export rotates a head's two halves."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    model = json.loads((folder / "tokenizer.json").read_bytes())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_add_bos_token(False)


def convert(folder: Path, file: Path) -> None:
    config = json.loads((folder / "genai_config.json").read_bytes())["model"]
    sizes, graph = config["decoder"], onnx.load(folder / "model.onnx").graph
    tensors = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    is_tied = any(node.op_type == "GatherBlockQuantized" for node in graph.node)
    if config["type"] != "llama" or not is_tied or any("zero_point" in name for name in tensors):
        sys.exit("error: it takes the default int4 export of a Llama with tied embeddings")
    head_size, layer_count = sizes["head_size"], sizes["num_hidden_layers"]
    norm = next(node for node in graph.node if node.op_type == "SimplifiedLayerNormalization")

    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(layer_count)
    writer.add_context_length(config["context_length"])
    writer.add_embedding_length(sizes["hidden_size"])
    writer.add_feed_forward_length(len(tensors["model.layers.0.mlp.up_proj.MatMul.weight_Q4"]))
    writer.add_head_count(sizes["num_attention_heads"])
    writer.add_head_count_kv(sizes["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(onnx.helper.get_node_attr_value(norm, "epsilon"))
    writer.add_rope_freq_base(float(np.arcsin(tensors["sin_cache"][1, 1])) ** (-head_size / 2))
    add_tokenizer(writer, folder)

    def matrix(stem: str) -> Array:
        return to_q4_0(*(tensors[f"{stem}.MatMul.weight_{part}"] for part in ("Q4", "scales")))

    def add(name: str, value: Array) -> None:
        kind = gguf.GGMLQuantizationType.Q4_0 if value.dtype == np.uint8 else None
        writer.add_tensor(f"{name}.weight", value, raw_dtype=kind)

    add("token_embd", matrix("lm_head"))
    add("output_norm", tensors[f"model.layers.{layer_count}.final_norm_layernorm.weight"])
    ends = np.cumsum([sizes["num_attention_heads"], sizes["num_key_value_heads"]]) * head_size
    for number in range(layer_count):
        ours, theirs = f"model.layers.{number}", f"blk.{number}"
        queries, keys, values = np.split(matrix(f"{ours}.attn.qkv_proj"), ends)
        add(f"{theirs}.attn_norm", tensors[f"{ours}.input_layernorm.weight"])
        add(f"{theirs}.attn_q", interleave(queries, head_size))
        add(f"{theirs}.attn_k", interleave(keys, head_size))
        add(f"{theirs}.attn_v", values)
        add(f"{theirs}.attn_output", matrix(f"{ours}.attn.o_proj"))
        add(f"{theirs}.ffn_norm", tensors[f"{ours}.post_attention_layernorm.weight"])
        for part in "gate", "up", "down":
            add(f"{theirs}.ffn_{part}", matrix(f"{ours}.mlp.{part}_proj"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
