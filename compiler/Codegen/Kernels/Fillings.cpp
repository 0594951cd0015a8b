#include "compiler/Codegen/Kernels/Fillings.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

using enum Arithmetic;

constexpr int64_t kBlockSteps = TileProduct::kBlockSteps, kBlockWords = kBlockSteps / 4;

Values listOf(int64_t count, llvm::function_ref<Value(int64_t)> element) {
  return llvm::map_to_vector<4>(llvm::seq(count), element);
}

/// So many rows of a tile make a patch, when a load gives each of them a part: as many as leave no
/// invocation idle, but at least a word's worth.
int64_t heightOfPatches(const TileProduct &product, int64_t least) {
  const TileShape tile = product.right();
  int64_t height = least;
  while (height < 4 && tile.height % (2 * height) == 0 &&
         tile.height * tile.width >= 2 * height * product.workgroupSize())
    height *= 2;
  return height;
}

/// A dot product may take its steps in any order. In this one, a word's codes need only a shift and
/// a mask.
int64_t stepOf(int64_t word, int64_t byte, int64_t bitCount) {
  const int64_t perByte = 8 / bitCount;
  return (word / perByte * 4 + byte) * perByte + word % perByte;
}

} // namespace

Value packWords(KernelContext &context, llvm::ArrayRef<Value> elements) {
  if (elements.size() == 4)
    return construct({*elements[0].type().scalar, 4}, elements);
  if (elements.size() == 8)
    return construct(kIvec4, context.elements.packFp16(elements));
  return construct(kIvec4, listOf(4, [&](int64_t word) {
                     return context.memory.packBytes(elements.slice(4 * word, 4));
                   }));
}

Filling leftFilling(KernelContext &context, const TileProduct &product, bool liesAlongDepth,
                    LeftAt element) {
  const int64_t length = 4 * product.stepsPerWord();
  return {.isDownColumns = !liesAlongDepth,
          .vectorsAt = [&context, length, element = std::move(element)](const Expr &row,
                                                                        const Expr &vector) {
            return Values{packWords(context, listOf(length, [&](int64_t i) {
                                      return element(row, vector * length + i);
                                    }))};
          }};
}

Filling rightFilling(KernelContext &context, const TileProduct &product, bool liesAlongDepth,
                     RightAt element) {
  const int64_t perWord = product.stepsPerWord();
  if (usesMatrices(product.arithmetic)) {
    const int64_t height = liesAlongDepth ? 1 : heightOfPatches(product, perWord);
    return {height, 1, !liesAlongDepth, [=, &context](const Expr &run, const Expr &vector) {
              return listOf(height, [&](int64_t column) {
                return packWords(context, listOf(4 * perWord, [&](int64_t i) {
                                   return element({run, height, column}, vector * 4 * perWord + i);
                                 }));
              });
            }};
  }
  // A word has the steps of one column, or else two columns of one step.
  const int64_t length = product.runLength(), steps = 4 * perWord / length;
  const int64_t height = liesAlongDepth ? heightOfPatches(product, length / 4) : 1;
  return {height, 1, false, [=, &context](const Expr &patch, const Expr &run) {
            return listOf(height, [&](int64_t row) {
              return packWords(context, listOf(length * steps, [&](int64_t i) {
                                 return element({run, length, i / steps},
                                                (patch * height + row) * steps + i % steps);
                               }));
            });
          }};
}

Filling quantisingFilling(KernelContext &context, int64_t bitCount, LeftAt element) {
  return {1, 3, false, [=, &context](const Expr &row, const Expr &block) {
            KernelBuilder &builder = context.builder;
            const Values reals = listOf(
                kBlockSteps, [&](int64_t i) { return element(row, block * kBlockSteps + i); });
            // As integers, so that a NaN reaches the scale.
            Value bits = 0U;
            for (const Value &real : reals)
              bits = builder.let(call("max", {bits, call("floatBitsToUint", real) & 0x7fffffffU}));
            const Value peak = builder.let(call("uintBitsToFloat", bits));
            const Value inverse = builder.let(choose(peak > 1e-30F, 127.0F / peak, 0.0F));
            const Values words = listOf(kBlockWords, [&](int64_t word) {
              // The addition rounds to an integer, and leaves that in the lowest bits.
              return builder.let(call("packInt8", listOf(4, [&](int64_t byte) {
                                        const Value &real = reals[stepOf(word, byte, bitCount)];
                                        return call("floatBitsToInt",
                                                    call("fma", {real, inverse, 0x1.8p23F}));
                                      })));
            });
            return Values{construct(kIvec4, llvm::ArrayRef(words).take_front(4)),
                          construct(kIvec4, llvm::ArrayRef(words).take_back(4)),
                          as(kIvec4, call("floatBitsToInt", peak * (1.0F / 127)))};
          }};
}

Filling scaledFilling(KernelContext &context, int64_t bitCount, RightAt code, RightAt zeroPoint,
                      RightAt scale) {
  return {kBlockWords + 1, 1, false, [=, &context](const Expr &block, const Expr &run) {
            const Expr first = block * kBlockSteps;
            auto vectorOf = [&](llvm::function_ref<Value(const Column &)> wordOf) {
              return construct(kIvec4, listOf(4, [&](int64_t i) { return wordOf({run, 4, i}); }));
            };
            Values vectors = listOf(kBlockWords, [&](int64_t word) {
              return vectorOf([&](const Column &column) {
                const Value codes = context.memory.packBytes(listOf(4, [&](int64_t byte) {
                  return code(column, first + stepOf(word, byte, bitCount));
                }));
                // No byte carries into the next, since each stays within 128 of its zero point.
                const Value lift =
                    context.builder.let((128 - as(kInt, zeroPoint(column, first))) * 0x01010101);
                return context.builder.let((codes + lift) ^ int64_t{0x80808080});
              });
            });
            vectors.push_back(vectorOf([&](const Column &column) {
              return call("floatBitsToInt", scale(column, first));
            }));
            return vectors;
          }};
}

} // namespace vkmlc::codegen
