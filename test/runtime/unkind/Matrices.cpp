// Turns each cooperative matrix type into an array of a lane's elements, under the same id. So
// variables, arrays, copies and calls stay as they are, and only operations need rewriting.

#include "test/runtime/unkind/Matrices.h"

#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>
#include <bit>
#include <format>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;
using Use = spv::CooperativeMatrixUse;

VkComponentTypeKHR componentOf(const Type &type) {
  const int first = type.isFloat()  ? VK_COMPONENT_TYPE_FLOAT16_KHR - 1
                    : type.isSigned ? VK_COMPONENT_TYPE_SINT8_KHR
                                    : VK_COMPONENT_TYPE_UINT8_KHR;
  return static_cast<VkComponentTypeKHR>(first + std::countr_zero(type.bitCount / 8));
}

bool takes(const Matmul &matmul, const MatrixType &type) {
  return type.rows == (type.use == Use::MatrixBKHR ? matmul.depth : matmul.rows) &&
         type.columns == (type.use == Use::MatrixAKHR ? matmul.depth : matmul.columns) &&
         componentOf(type.element) ==
             (type.use == Use::MatrixAccumulatorKHR ? matmul.sums : matmul.operands);
}

std::string textOf(const MatrixType &type) {
  const Type &element = type.element;
  const char *kind = element.isFloat() ? "fp" : element.isSigned ? "int" : "uint";
  return std::format("{}x{} of {}{}", type.rows, type.columns, kind, element.bitCount);
}

class MatrixEmulator {
public:
  MatrixEmulator(Module &module, const Gpu &gpu, uint32_t subgroupSize)
      : module(module), gpu(gpu), gridColumns(subgroupSize < 64 ? 4 : 8),
        // No side is under 8. Any lanes beyond 64 repeat the others' work.
        gridRows(std::min(subgroupSize / gridColumns, 8U)) {}

  void run() {
    for (Instruction &each : module.takeGlobals()) {
      rewriteGlobal(each);
      module.addGlobal(std::move(each));
    }
    for (Instruction &each : std::exchange(module.code, {})) {
      if (each.op == OpCooperativeMatrixStoreKHR) {
        storeBlock(module, typeOf(each.operands[1]), placeOf(each.operands[0], each.operands, 2),
                   elementsOf(each.operands[1]));
        continue;
      }
      rewrite(each);
      module.code.push_back(std::move(each));
    }
  }

private:
  [[nodiscard]] const MatrixType &typeOf(Id value) const {
    return types.at(module.typeIdOf(value));
  }

  void rewriteGlobal(Instruction &each) {
    Words &operands = each.operands;
    if (each.op == OpTypeCooperativeMatrixKHR) {
      const MatrixType type{.element = module.describe(operands[1]),
                            .rows = module.numberIn(operands[3]),
                            .columns = module.numberIn(operands[4]),
                            .use = Use{module.numberIn(operands[5])},
                            .gridRows = gridRows,
                            .gridColumns = gridColumns};
      if (module.numberIn(operands[2]) != word(spv::Scope::Subgroup) ||
          std::ranges::none_of(gpu.matmuls, [&](const Matmul &one) { return takes(one, type); }))
        throw Refusal(std::format("the device has no {} that is {}",
                                  spv::CooperativeMatrixUseToString(type.use), textOf(type)));
      types.emplace(operands[0], type);
      // Another integer type may be declared further on, and must not be declared twice.
      const Id length = module.constant(module.typeOfValue(operands[3]), type.length());
      each = {OpTypeArray, {operands[0], operands[1], length}};
    } else if ((each.op == OpConstantComposite || each.op == OpSpecConstantComposite) &&
               types.contains(operands[0])) {
      operands.resize(2 + types.at(operands[0]).length(), Id{operands[2]});
    } else if (each.op == OpSpecConstantOp && operands[2] == word(OpCooperativeMatrixLengthKHR)) {
      each = {OpConstant, {operands[0], operands[1], types.at(operands[3]).length()}};
    }
  }

  void rewrite(Instruction &each) {
    const Words &operands = each.operands;
    if (each.op == OpAccessChain) {
      Words chain = chains.contains(operands[2]) ? chains.at(operands[2]) : Words{operands[2]};
      chain.insert(chain.end(), operands.begin() + 3, operands.end());
      chains[operands[1]] = std::move(chain);
    } else if (each.op == OpCooperativeMatrixLengthKHR) {
      each = Site{module, each}.replacement(
          {&module, module.constant(kUint, types.at(operands[2]).length())});
    } else if (hasType(each.op) && types.contains(operands[0])) {
      const Values elements = compute(each, types.at(operands[0]));
      if (elements.empty())
        return;
      each.op = OpCompositeConstruct;
      each.operands.resize(2);
      for (const Value element : elements)
        each.operands.push_back(element.id);
    }
  }

  /// The result's elements, or none if the instruction suits an array as it is.
  Values compute(const Instruction &each, const MatrixType &type) {
    const auto &[op, operands] = each;
    switch (op) {
    case OpCooperativeMatrixLoadKHR:
      return loadBlock(module, type, placeOf(operands[2], operands, 3));
    case OpCooperativeMatrixMulAddKHR:
      return multiply(operands);
    case OpCompositeConstruct:
      return Values(type.length(), {&module, operands[2]});
    case OpMatrixTimesScalar: {
      Values elements = elementsOf(operands[2]);
      for (Value &element : elements)
        element = element * Value{&module, operands[3]};
      return elements;
    }
    default:
      break;
    }
    // These ranges are the conversions, and the arithmetic from negation to division.
    if ((op < OpConvertFToU || op > OpBitcast) && (op < OpSNegate || op > OpFDiv))
      return {};
    Values elements = elementsOf(operands[2]);
    const Values others = operands.size() > 3 ? elementsOf(operands[3]) : Values{};
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] =
          elements[i].apply(op, type.element, others.empty() ? Words{} : Words{others[i].id});
    return elements;
  }

  Values elementsOf(Id matrix) {
    const MatrixType &type = typeOf(matrix);
    const Id element = module.declare(type.element);
    Values elements;
    for (uint32_t i = 0; i < type.length(); ++i)
      elements.push_back({&module, module.emit(OpCompositeExtract, element, {matrix, i})});
    return elements;
  }

  /// The layout is the operand at `position`, and the stride follows it.
  MatrixPlace placeOf(Id pointer, const Words &operands, size_t position) {
    if (!chains.contains(pointer) || operands.size() <= position + 1)
      throw Refusal("only matrices that have an index and a stride are emulated");
    return {.chain = chains.at(pointer),
            .isColumnMajor = module.numberIn(operands[position]) ==
                             word(spv::CooperativeMatrixLayout::ColumnMajorKHR),
            .stride = operands[position + 1]};
  }

  /// The lane's rows of a left operand, or columns of a right one, in 32-bit vectors of 4.
  std::vector<Values> vectorsOf(Id matrix, const MatrixType &type, const Type &wide) {
    const Values elements = elementsOf(matrix);
    const bool isLeft = type.use == Use::MatrixAKHR;
    std::vector<Values> lines(isLeft ? type.height() : type.width());
    for (uint32_t line = 0; line < lines.size(); ++line) {
      for (uint32_t first = 0; first < (isLeft ? type.columns : type.rows); first += 4) {
        Values four;
        for (uint32_t k = first; k < first + 4; ++k)
          four.push_back(elements[isLeft ? type.slot(line, k) : type.slot(k, line)]);
        const spv::Op op = wide.isFloat() ? OpFConvert : wide.isSigned ? OpSConvert : OpUConvert;
        lines[line].push_back(join(four).apply(op, wide.withLanes(4)));
      }
    }
    return lines;
  }

  Values multiply(const Words &operands) {
    // Of A, B, C and the result. It is the flags that say whether integers are signed.
    const uint32_t flags = operands.size() > 5 ? operands[5] : 0;
    std::vector<MatrixType> parts;
    for (const Id matrix : {operands[2], operands[3], operands[4], operands[1]}) {
      const bool isSigned = ((flags >> parts.size()) & 1) != 0;
      parts.emplace_back(typeOf(matrix)).element.isSigned = isSigned;
    }
    if ((flags & word(spv::CooperativeMatrixOperandsMask::SaturatingAccumulationKHR)) != 0 ||
        std::ranges::none_of(gpu.matmuls, [&](const Matmul &one) {
          return std::ranges::all_of(parts, [&](const auto &part) { return takes(one, part); });
        }))
      throw Refusal(std::format("the device cannot multiply {} by {} into {} in this way",
                                textOf(parts[0]), textOf(parts[1]), textOf(parts[3])));

    Type wide = parts[3].element;
    wide.bitCount = 32;
    const std::vector<Values> left = vectorsOf(operands[2], parts[0], wide),
                              right = vectorsOf(operands[3], parts[1], wide);
    Values sums = elementsOf(operands[4]);
    for (uint32_t row = 0; row < left.size(); ++row) {
      for (uint32_t column = 0; column < right.size(); ++column) {
        Value products = left[row][0] * right[column][0];
        for (size_t i = 1; i < left[row].size(); ++i)
          products = products + left[row][i] * right[column][i];
        Value &sum = sums[parts[3].slot(row, column)];
        sum = convert(convert(sum, 32) + (products[0] + products[1] + products[2] + products[3]),
                      parts[3].element.bitCount);
      }
    }
    return sums;
  }

  Module &module;
  const Gpu &gpu;
  uint32_t gridColumns, gridRows;
  std::map<Id, MatrixType> types;
  std::map<Id, Words> chains;
};

} // namespace

void emulateMatrices(Module &module, const Gpu &gpu, uint32_t subgroupSize) {
  if (!module.withdraw(spv::Capability::CooperativeMatrixKHR, "SPV_KHR_cooperative_matrix"))
    return;
  if (module.workgroupSize()[0] % subgroupSize != 0)
    throw Refusal("matrices need a workgroup of whole subgroups");
  module.require(spv::Capability::GroupNonUniform);
  MatrixEmulator(module, gpu, subgroupSize).run();
}

} // namespace vkpack::unkind
