// ONNX Runtime's weights of a few bits, in blocks that each have a scale.

#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Contrib.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Gathers.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::shapeOf;

constexpr ContribForm kMatMulNBits{"A B scales zero_points? g_idx? bias?", "Y",
                                   "K:int N:int bits=4 block_size:int accuracy_level=0"};
constexpr ContribForm kGather{"data indices scales zero_points?", "output",
                              "bits=4 block_size=128 gather_axis=0 quantize_axis=1"};
constexpr ContribForm kBnb4{"A B absmax", "Y",
                            "K:int N:int block_size:int quant_type:int transB=1 training_mode=0"};

/// Each of `rows` is `rowBytes` long, and has its first element in the lowest bits.
Value unpack(Node &node, StringRef name, Value packed, int64_t rows, int64_t rowBytes,
             int64_t count, int64_t bits) {
  // A table that is tied to a matmul's weights is a reshape of them.
  while (auto reshape = packed.getDefiningOp<nn::ReshapeOp>())
    packed = reshape.getSource();
  const std::optional<nn::HostTensor> bytes = nn::HostTensor::of(packed);
  if (!bytes || bytes->getType() != ElementType::U8 || bytes->getElementCount() != rows * rowBytes)
    refuse("its {0} must be a constant of {1} bytes", name, rows * rowBytes);
  nn::HostTensor elements(bits == 2   ? ElementType::U2
                          : bits == 4 ? ElementType::U4
                                      : ElementType::U8,
                          {rows, count});
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < count; ++column)
      *elements.mutableElement(row * count + column) = static_cast<char>(
          uint8_t(*bytes->element(row * rowBytes + column * bits / 8)) >> (column * bits % 8) &
          ((1 << bits) - 1));
  return node.constant(elements);
}

Results importMatMulNBits(Node &node) {
  refuseInputs(node, kMatMulNBits, {4});
  const int64_t depth = node.integer("K"), width = node.integer("N");
  const int64_t bits = node.integer("bits"), blockSize = node.integer("block_size");
  if (!llvm::is_contained({2, 4, 8}, bits) || blockSize < 16 || blockSize > 1 << 16 ||
      !llvm::isPowerOf2_64(blockSize) || !nn::hasValidSizes({width, depth}))
    refuse("it needs 2, 4 or 8 bits, blocks of a power of two from 16, and possible sizes");
  const int64_t blockCount = llvm::divideCeilSigned(depth, blockSize);
  auto overBlocks = [&](Value perBlock) {
    return node.view(node.reshape(perBlock, {width, blockCount}), {width, depth},
                     {Expr::coordinate(0), floorDiv(Expr::coordinate(1), blockSize)});
  };
  constexpr ElementType kReal = ElementType::F32;
  const Value steps = node.cast(
      unpack(node, "B", node.input(1), width, blockCount * blockSize * bits / 8, depth, bits),
      kReal);
  Value zeroPoints = node.optionalInput(3);
  if (zeroPoints && !isFloat(nn::elementTypeOf(zeroPoints)))
    zeroPoints = unpack(node, "zero_points", zeroPoints, width,
                        llvm::divideCeilSigned(blockCount * bits, 8), blockCount, bits);
  const Value centred = zeroPoints
                            ? node.apply(Sub, steps, node.cast(overBlocks(zeroPoints), kReal))
                            : node.apply(Sub, steps, double(1 << (bits - 1)));
  const Value weights = node.apply(Mul, centred, node.cast(overBlocks(node.input(2)), kReal));
  // At this level the input may be quantised too, where the centred weights fit int8.
  constexpr int64_t kInt8Level = 4;
  const Value given = node.optionalInput(3);
  if (auto scaled = weights.getDefiningOp<nn::ElementwiseOp>();
      scaled && node.integer("accuracy_level") == kInt8Level &&
      (!given || (bits < 8 && !isFloat(nn::elementTypeOf(given)))))
    scaled->setAttr(nn::kOperandTypeAttr,
                    TypeAttr::get(nn::toBuiltin(scaled.getContext(), ElementType::I8)));
  const Value y =
      expandAs(node, "MatMul", {node.cast(node.input(0), kReal), node.transpose(weights, {1, 0})});
  return addBias(node, node.cast(y, nn::elementTypeOf(node.input(0))), 5);
}

/// In uint8, the last axis is packed, and the zero point is the middle of the range unless given.
Results importGather(Node &node) {
  Value codes = node.input(0), zeroPoints = node.optionalInput(3);
  const int64_t rank = nn::rankOf(codes), bits = node.integer("bits");
  const int64_t axis = Node::resolveAxis(node.integer("quantize_axis"), rank);
  const int64_t blockSize = node.integer("block_size");
  if (!llvm::is_contained({2, 4, 8}, bits) || blockSize < 1 || blockSize > kMaxExtent)
    refuse("it needs 2, 4 or 8 bits, and a possible block size");
  const bool isPacked = nn::elementTypeOf(codes) == ElementType::U8;
  Shape shape = shapeOf(codes);
  shape.back() *= isPacked ? 8 / bits : 1;
  Shape blocks = shape;
  Index map = coordinates(rank);
  blocks[axis] = ceilDiv(shape[axis], blockSize);
  map[axis] = floorDiv(map[axis], blockSize);
  auto unpackTo = [&](StringRef name, Value packed, const Shape &whole) {
    if (!isPacked || bits == 8)
      return node.requireShape(name, packed, whole);
    const int64_t count = Node::fixedSize(whole.back());
    return node.folding().reshape(unpack(node, name, packed,
                                         Node::fixedSize(product(ArrayRef(whole).drop_back())),
                                         llvm::divideCeilSigned(count * bits, 8), count, bits),
                                  whole);
  };
  auto overBlocks = [&](Value perBlock) {
    return Tensor(node, node.view(perBlock, shape, map)).cast(ElementType::F32);
  };
  Tensor steps = Tensor(node, unpackTo("data", codes, shape)).cast(ElementType::F32);
  if (zeroPoints)
    steps = steps - overBlocks(unpackTo("zero_points", zeroPoints, blocks));
  else if (isPacked)
    steps = steps - double(1 << (bits - 1));
  const Tensor table = steps * overBlocks(node.requireShape("scales", node.input(2), blocks));
  return node.cast(gatherChecked(node, table, node.input(1),
                                 Node::resolveAxis(node.integer("gather_axis"), rank)),
                   nn::elementTypeOf(node.input(2)));
}

/// The values of bitsandbytes' two codes: FP4, and the quantiles of a normal distribution.
constexpr std::array<double, 16> kBnb4Codes[] = {
    {0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25, -0.0, -1.0 / 192, -2.0 / 3, -1,
     -1.0 / 3, -0.5, -1.0 / 6, -0.25},
    {-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0,
     0.07958030, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1}};

/// Blocks run on from row to row, and a byte has its first element in the high bits.
Results importBnb4(Node &node) {
  const int64_t depth = node.integer("K"), width = node.integer("N");
  const int64_t blockSize = node.integer("block_size"), kind = node.integer("quant_type");
  if (kind < 0 || kind > 1 || blockSize < 1 || blockSize > kMaxExtent ||
      !nn::hasValidSizes({width, depth}))
    refuse("it needs a quant_type of 0 or 1, and possible sizes");
  const int64_t byteCount = llvm::divideCeilSigned(width * depth, 2);
  const Expr offset = rowMajor({width, depth});
  const Value codes = node.view(unpack(node, "B", node.input(1), byteCount, 1, 2, 4),
                                {width, depth}, {floorDiv(offset, 2), 1 - mod(offset, 2)});
  const Value scales =
      node.requireShape("absmax", node.input(2), {ceilDiv(Expr(width * depth), blockSize)});
  const Tensor weights =
      Tensor::list(node, kBnb4Codes[kind], nn::elementTypeOf(scales))
          .gather(node.cast(codes, ElementType::I32)) *
      Tensor(node, node.view(scales, {width, depth}, {floorDiv(offset, blockSize)}));
  return expandAs(node, "MatMul",
                  {node.input(0), node.flag("transB") ? weights.transpose({1, 0}) : weights});
}

constexpr Importer kImporters[] = {
    {"com.microsoft.GatherBlockQuantized", importGather,
     "Data that is packed into uint8 is constant", schemaFor<kGather>},
    {"com.microsoft.MatMulBnb4", importBnb4,
     "Constant weights, which each run widens; `MatMulNBits` is faster", schemaFor<kBnb4>},
    {"com.microsoft.MatMulNBits", importMatMulNBits,
     "Constant weights of 2, 4 or 8 bits, which stay that small; no `g_idx`. At `accuracy_level` 4 "
     "it may use int8",
     schemaFor<kMatMulNBits>},
};

} // namespace

ArrayRef<Importer> contribBlockWeightImporters() { return kImporters; }

} // namespace vkmlc
