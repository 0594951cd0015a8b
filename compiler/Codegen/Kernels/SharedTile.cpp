#include "compiler/Codegen/Kernels/SharedTile.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

static Value withBitsOf(const ScalarType &scalar, const Value &vector) {
  return vector.type().scalar == &scalar ? vector
                                         : call(&scalar == &kFloat ? "floatsOf" : "bitsOf", vector);
}

Value SharedTile::declareArray(Arithmetic arithmetic, ElementType sumType, int64_t vectorCount) {
  // A matrix starts at an element of its array, and one of int8 may be only 8 bytes deep.
  if (arithmetic == Arithmetic::Int8Matrices)
    return sharedArray(kIvec2, "tiles", 2 * vectorCount);
  return sharedArray(arithmetic == Arithmetic::Plain && isFloat(sumType) ? kVec4 : kIvec4, "tiles",
                     vectorCount);
}

Values SharedTile::partsAt(const Expr &row, const Expr &column) const {
  const int64_t count = 4 / array.type().width;
  return llvm::map_to_vector<4>(llvm::seq(count), [&](int64_t part) {
    return array[context.builder.integer((row * shape.stride + column + firstVector) * count +
                                         part)];
  });
}

Value SharedTile::load(Type type, const Expr &row, const Expr &column) const {
  return context.builder.let(
      withBitsOf(*type.scalar, construct({*array.type().scalar, 4}, partsAt(row, column))));
}

void SharedTile::store(const Expr &row, const Expr &column, const Value &vector) const {
  const Value bits = withBitsOf(*array.type().scalar, vector);
  const int width = array.type().width;
  for (auto [number, part] : llvm::enumerate(partsAt(row, column)))
    context.builder.assign(part, bits.swizzle(int(number) * width, width));
}

Value SharedTile::matrixAt(Type type, const Value &row, const Value &step,
                           bool isTransposed) const {
  const int64_t perVector = 4 / array.type().width;
  const Value stride = integerLiteral(kUint, shape.stride * perVector);
  const Value perElement = integerLiteral(kUint, 32 * array.type().width / type.scalar->bitCount);
  const Value offset =
      row * stride + step / perElement + integerLiteral(kUint, firstVector * perVector);
  return codegen::matrixAt(type, array, offset, stride, isTransposed);
}

std::pair<Expr, Expr> SharedTile::placeOf(const Filling &filling, const Expr &patch) const {
  const int64_t height = shape.height / filling.height, width = shape.width / filling.width;
  if (filling.isDownColumns)
    return {mod(patch, height), floorDiv(patch, height)};
  return {floorDiv(patch, width), mod(patch, width)};
}

Values SharedTile::fetch(const Filling &filling) const {
  Values vectors;
  const int64_t count = countPatches(filling);
  for (int64_t first = 0; first < count; first += context.program.workgroupSize) {
    // Spare invocations load the last patch again, so that no load waits in a branch.
    const auto [row, column] = placeOf(filling, minimum(context.localId() + first, count - 1));
    vectors.append(filling.vectorsAt(row, column));
  }
  return vectors;
}

void SharedTile::put(const Filling &filling, llvm::ArrayRef<Value> vectors) const {
  const int64_t size = filling.height * filling.width;
  for (int64_t turn = 0; turn < std::ssize(vectors) / size; ++turn) {
    const Expr patch = context.localId() + turn * context.program.workgroupSize;
    Guard hasWork;
    hasWork.requireWithin(patch, countPatches(filling));
    context.builder.onlyIf(hasWork, [&] {
      const auto [row, column] = placeOf(filling, patch);
      for (const int64_t i : llvm::seq(size))
        store(row * filling.height + i / filling.width, column * filling.width + i % filling.width,
              vectors[turn * size + i]);
    });
  }
}

} // namespace vkmlc::codegen
