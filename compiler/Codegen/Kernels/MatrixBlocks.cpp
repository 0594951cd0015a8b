#include "compiler/Codegen/Kernels/MatrixBlocks.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

constexpr const char *kDeclarations = R"(
layout(constant_id = 0) const uint kRows = {0};
layout(constant_id = 1) const uint kColumns = {1};
layout(constant_id = 2) const uint kDepth = {2};
#define Left coopmat<float16_t, gl_ScopeSubgroup, kRows, kDepth, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, kDepth, kColumns, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, kRows, kColumns, gl_MatrixUseAccumulator>
)";

/// The arguments that reach a matrix at a row and a column, both in elements, of an array.
std::string placeIn(const SharedArray &array, const std::string &row, const std::string &column,
                    bool isTransposed = false) {
  return text("{0}, ({1}) * {2} + ({3}) / {4}, {2}, gl_CooperativeMatrixLayout{5}Major", array.name,
              row, array.stride(), column, array.type == "vec4" ? 4 : 8,
              isTransposed ? "Column" : "Row");
}

} // namespace

MatrixBlocks::MatrixBlocks(ShaderContext &context) : context(context), writer(context.writer) {
  const MatrixShape &shape = context.target.matrixShapes.front();
  context.sharedDeclarations += text(kDeclarations, shape.rows, shape.columns, shape.depth);
  writer.statement(text("uint matrixRow = gl_SubgroupID / ({0} / kColumns) * kRows;", kSide));
  writer.statement(text("uint matrixColumn = gl_SubgroupID % ({0} / kColumns) * kColumns;", kSide));
  const Index own = context.splitNumber("own", context.localId(), {kSide, kSide / kRun});
  ownRow = own[0];
  ownRun = own[1];
}

SharedArray MatrixBlocks::declareHalves(const char *name, int64_t height, int64_t width) const {
  return {context, "ivec4", name, height, width / 8};
}

SharedArray MatrixBlocks::declareSums(const char *name) const {
  return {context, "vec4", name, kSide, kSide / 4};
}

llvm::SmallVector<std::string> MatrixBlocks::declareTotals(int64_t count) const {
  return llvm::map_to_vector(llvm::seq(count),
                             [&](int64_t) { return writer.declare("Sums", "total", "Sums(0.0)"); });
}

void MatrixBlocks::multiply(llvm::ArrayRef<std::string> totals, int64_t width,
                            const SharedArray &left, const SharedArray &right, int64_t depth,
                            bool isRightTransposed) const {
  writer.nest(text("[[unroll]] for (uint step = 0; step < {0}; step += kDepth)", depth), [&] {
    for (int64_t j = 0; j < width; ++j) {
      const std::string column = text("matrixColumn + {0}", j * kSide);
      writer.statement(text("Right right{0};", j));
      writer.statement(text("coopMatLoad(right{0}, {1});", j,
                            isRightTransposed ? placeIn(right, column, "step", true)
                                              : placeIn(right, "step", column)));
    }
    writer.statement("Left left;");
    for (int64_t i = 0; i < std::ssize(totals) / width; ++i) {
      writer.statement(text("coopMatLoad(left, {0});",
                            placeIn(left, text("matrixRow + {0}", i * kSide), "step")));
      for (int64_t j = 0; j < width; ++j)
        writer.statement(
            text("{0} = coopMatMulAdd(left, right{1}, {0});", totals[i * width + j], j));
    }
  });
}

void MatrixBlocks::scale(llvm::ArrayRef<std::string> totals, const SharedArray &factors) const {
  const std::string matrix = declareTotals(1)[0];
  writer.statement(
      text("coopMatLoad({0}, {1});", matrix, placeIn(factors, "matrixRow", "matrixColumn")));
  for (const std::string &total : totals)
    writer.statement(text("{0} = {0} * {1};", total, matrix));
}

llvm::SmallVector<std::string> MatrixBlocks::share(const std::string &total,
                                                   const SharedArray &array) const {
  writer.statement(
      text("coopMatStore({0}, {1});", total, placeIn(array, "matrixRow", "matrixColumn")));
  writer.statement("barrier();");
  llvm::SmallVector<std::string> run;
  for (int64_t vector = 0; vector < kRun / 4; ++vector) {
    const std::string sums =
        writer.declare("vec4", "sums", array.at(ownRow, ownRun * (kRun / 4) + vector));
    for (const char component : llvm::StringRef("xyzw"))
      run.push_back(text("{0}.{1}", sums, component));
  }
  return run;
}

} // namespace vkmlc::codegen
