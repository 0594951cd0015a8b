"""A small language model in the forms that exporters write, and ONNX Runtime's runs of it."""

import numpy as np
import onnxruntime
from harness import Graph

CONTRIB = "com.microsoft"
CACHES = "--state=past*=present*"
HEADS, SHARED_HEADS, CHANNELS, VOCABULARY = 6, 2, 32, 48
WIDTH = HEADS * CHANNELS


class SmallDecoder:
    """`form` is GroupQueryAttention, Attention, or Concat with MatMul and Softmax."""

    def __init__(self, form, dtype=np.float32, layers=2, context=512, capacity="past"):
        self.g = g = Graph(23)
        self.form, self.dtype, self.context = form, dtype, context
        self.capacity = 0 if capacity == "past" else capacity
        ids = g.input([[0]], name="ids", declared=["batch", "length"])
        self.mask = g.input([[1]], name="mask", declared=["batch", "total"])
        self.places = g.input([[0]], name="places", declared=["batch", "length"])
        angles = np.outer(np.arange(context), 0.7 ** np.arange(CHANNELS // 2))
        self.tables = [g.const(f(angles), dtype) for f in (np.cos, np.sin)]
        x, presents = g.Gather(g.const(g.normal(VOCABULARY, WIDTH), dtype), ids), []
        for layer in range(layers):
            shape = ["batch", SHARED_HEADS, capacity, CHANNELS]
            pasts = [
                g.input(self.empty(1), name=f"past{layer}{kind}", declared=shape) for kind in "kv"
            ]
            y, *grown = self.attend(self.norm(x), pasts)
            presents += grown
            x = g.Add(x, self.project(y, WIDTH, WIDTH))
            normed = self.norm(x)
            gate, up = self.project(normed, WIDTH, 256), self.project(normed, WIDTH, 256)
            x = g.Add(x, self.project(g.Mul(g.Mul(gate, g.Sigmoid(gate)), up), 256, WIDTH))
        self.states = [name for name in g.feeds if name.startswith("past")]
        self.model = g.model(self.project(self.norm(x), WIDTH, VOCABULARY), *presents)
        for old, state in zip(presents, self.states, strict=True):
            self.rename(old, state.replace("past", "present"))

    def rename(self, old, new):
        for node in self.model.graph.node:
            for names in node.input, node.output:
                names[:] = [new if name == old else name for name in names]
        for output in self.model.graph.output:
            output.name = new if output.name == old else output.name

    def empty(self, batch):
        return np.zeros((batch, SHARED_HEADS, self.capacity, CHANNELS), self.dtype)

    def norm(self, x):
        return self.g.RMSNormalization(x, self.g.const(1 + self.g.normal(WIDTH) / 4, self.dtype))

    def project(self, x, depth, width):
        g = self.g
        if self.dtype == np.float16:
            return g.MatMul(x, g.const(g.normal(depth, width, scale=depth**-0.5), np.float16))
        codes = g.const(g.rng.integers(0, 256, (width, depth // 32, 16)), np.uint8)
        scales = g.const(g.rng.uniform(0.1, 0.3, width * depth // 32) * depth**-0.5, np.float32)
        return g.MatMulNBits(x, codes, scales, K=depth, N=width, block_size=32, domain=CONTRIB)

    def attend(self, x, pasts):
        g = self.g
        if self.form == "GroupQueryAttention":
            ends = g.Sub(g.ReduceSum(self.mask, g.ints(1), keepdims=0), g.ints(1))
            total = g.Gather(g.Shape(self.mask), g.const(1))
            return g.GroupQueryAttention(
                self.project(x, WIDTH, WIDTH + 2 * SHARED_HEADS * CHANNELS), "", "", *pasts,
                g.Cast(ends, to=6), g.Cast(total, to=6), *self.tables,
                num_heads=HEADS, kv_num_heads=SHARED_HEADS, do_rotary=1, domain=CONTRIB, outputs=3,
            )  # fmt: skip
        queries, keys, values = (
            self.heads(self.project(x, WIDTH, count * CHANNELS), count)
            for count in (HEADS, SHARED_HEADS, SHARED_HEADS)
        )
        queries, keys = (g.RotaryEmbedding(y, *self.tables, self.places) for y in (queries, keys))
        known = g.Range(g.const(0), g.Gather(g.Shape(self.mask), g.const(1)), g.const(1))
        is_seen = g.LessOrEqual(known, g.Unsqueeze(self.places, g.ints(1, 3)))
        if self.form == "Attention":
            y, *grown = g.Attention(queries, keys, values, is_seen, *pasts, outputs=3)
        else:
            grown = [g.Concat(*pair, axis=2) for pair in zip(pasts, (keys, values), strict=True)]
            scores = g.MatMul(queries, g.Transpose(self.repeated(grown[0]), perm=[0, 1, 3, 2]))
            scaled = g.Mul(scores, g.const(CHANNELS**-0.5, self.dtype))
            weights = g.Softmax(g.Where(is_seen, scaled, g.const(-np.inf, self.dtype)))
            y = g.MatMul(weights, self.repeated(grown[1]))
        return g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), g.ints(0, 0, WIDTH)), *grown

    def heads(self, x, count):
        g = self.g
        return g.Transpose(g.Reshape(x, g.ints(0, 0, count, CHANNELS)), perm=[0, 2, 1, 3])

    def repeated(self, cache):
        g = self.g
        each = g.Expand(g.Unsqueeze(cache, g.ints(2)), g.ints(1, 1, HEADS // SHARED_HEADS, 1, 1))
        length = g.Shape(cache, start=2)
        return g.Reshape(each, g.Concat(g.ints(0, HEADS), length, axis=0))


class Conversation:
    """Gives the inputs of each run, and ONNX Runtime's logits for them."""

    def __init__(self, decoder, batch=1):
        self.decoder, self.rng = decoder, np.random.default_rng(0)
        self.oracle = onnxruntime.InferenceSession(
            decoder.model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        self.mask = np.zeros((batch, 0), np.int64)
        self.caches = {name: decoder.empty(batch) for name in decoder.states}

    def inputs(self, *lengths):
        """So many more tokens for each sequence, padded on the right."""
        fresh = np.arange(max(lengths)) < np.array(lengths)[:, None]
        places = self.mask.sum(1, keepdims=True) + np.arange(max(lengths))
        self.mask = np.concatenate([self.mask, fresh], 1)
        ids = self.rng.integers(0, VOCABULARY, fresh.shape)
        return {"ids": ids, "mask": self.mask, "places": places}

    def expect(self, inputs):
        logits, *caches = self.oracle.run(None, inputs | self.caches)
        self.caches = dict(zip(self.caches, caches, strict=True))
        return logits

    def cut(self, length):
        self.mask = self.mask[:, :length]
        if not self.decoder.capacity:
            self.caches = {name: cache[:, :, :length] for name, cache in self.caches.items()}
