#include "compiler/Codegen/Glsl/Printer.h"
#include "compiler/Codegen/Kernels/Templates.h"
#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Support/Errors.h"

#include <gmock/gmock.h>

namespace vkmlc::codegen {
namespace {

using testing::HasSubstr;
using testing::Not;

Value input(Type type, int index = 0) {
  return Value({Variable::Kind::ReadBuffer, "in_" + type.name()}, type)[index];
}

class BuilderTest : public testing::Test {
protected:
  void keep(const Value &value) {
    const Variable output{Variable::Kind::WriteBuffer, "out_" + value.type().name(), {}, 1};
    builder.assign(Value(output, value.type())[0], value);
  }

  /// It must also compile.
  std::string print() {
    program.body = builder.finish();
    removeDeadCode(program);
    std::string glsl = printGlsl(program);
    EXPECT_NO_THROW(compileShader(glsl, {.vulkanMinorVersion = 2})) << glsl;
    return glsl;
  }

  KernelBuilder builder{{}};
  Program program;
};

TEST_F(BuilderTest, OperandsOfTheWrongTypesAreRejected) {
  const Value real = input(kFloat), whole = input(kInt), vector = input(kVec4);
  EXPECT_THROW(real + whole, InternalError);
  EXPECT_THROW(real & real, InternalError);
  EXPECT_THROW(builder.let(whole < 1U), InternalError);
  EXPECT_THROW(vector + input(kVec2), InternalError);
  EXPECT_THROW(vector[4], InternalError);
  EXPECT_THROW(choose(whole, real, real), InternalError);
  EXPECT_THROW(construct(kVec4, {real, real}), InternalError);
  EXPECT_THROW(call("safeExp", whole), InternalError);
  EXPECT_THROW(call("min", {real, whole}), InternalError);
  EXPECT_THROW(builder.assign(builder.declare("x", real), whole), InternalError);
  EXPECT_THROW(builder.assign(builder.let(real), real), InternalError);
  EXPECT_THROW(builder.assign(real, real), InternalError);
  EXPECT_EQ((real * vector).type(), kVec4);
}

TEST_F(BuilderTest, ParenthesesKeepTheTree) {
  const Value a = builder.let(input(kInt)), b = builder.let(input(kInt, 1));
  keep(a - (b - 1));
  keep((a + b) * -2);
  keep(-(-a));
  keep(ifElse(equal(a & 1, 0), a, b) >> 1);
  const std::string glsl = print();
  for (const char *line :
       {"= i0 - (i1 - 1);", "= (i0 + i1) * -2;", "= -(-i0);", "= ((i0 & 1) == 0 ? i0 : i1) >> 1;"})
    EXPECT_THAT(glsl, HasSubstr(line));
}

TEST_F(BuilderTest, AValueIsComputedOnceWhileWhatItReadsStaysTheSame) {
  const Value x = builder.declare("x", 1), tile = sharedArray(kInt, "tile", {4});
  const Value twice = builder.let(x * 2), shared = builder.let(tile[0]);
  const Value loaded = builder.let(input(kInt));
  builder.onlyIf(x > 0, [&] { EXPECT_EQ(builder.let(x * 2), twice); });
  builder.repeatWhile(x > 0, [&] {
    EXPECT_NE(builder.let(x * 2), twice);
    EXPECT_EQ(builder.let(input(kInt)), loaded);
  });
  builder.barrier();
  EXPECT_NE(builder.let(tile[0]), shared);
  EXPECT_EQ(builder.let(x * 2), twice);
  builder.assign(x, 2);
  EXPECT_NE(builder.let(x * 2), twice);
}

TEST_F(BuilderTest, IndexArithmeticLeavesTheLoopsThatItDoesNotDependOn) {
  const Expr row = builder.variable("row", input(kInt), {0, 99});
  builder.loop(0, 8, 1, [&](const Expr &k) { keep(builder.integer(row * 8 + k)); });
  const std::string glsl = print();
  EXPECT_LT(glsl.find("row0 * 8"), glsl.find("for ("));
  EXPECT_THAT(glsl, HasSubstr("i0 + k0"));
}

TEST_F(BuilderTest, DeadCodeTakesItsDeclarationsWithIt) {
  builder.let(call("erf", builder.let(input(kFloat))));
  builder.onlyIf(input(kInt) > 0, [&] { builder.let(input(kUint64)); });
  keep(1);
  const std::string glsl = print();
  for (const char *dead : {"erf", "in_", "if (", "#extension"})
    EXPECT_THAT(glsl, Not(HasSubstr(dead)));
}

TEST_F(BuilderTest, PackedAndMatrixTypesFollowFromTheirScalar) {
  const Value pair = as({kFp16, 2}, input(kVec2));
  keep(as(kVec2, pair * pair + floatLiteral(kFp16, 0.5)));
  program.matrixSides = {16, 16, 16};
  const Type sums(kInt, MatrixUse::Accumulator);
  builder.assign(matrixAt(sums, sharedArray(kInt, "tile", {256}), 0U, 16U),
                 builder.declare("acc", zeroOf(sums)));
  const std::string glsl = print();
  EXPECT_THAT(glsl, HasSubstr("f16vec2(in_vec2[0]) + 0.5hf"));
  EXPECT_THAT(glsl, HasSubstr("coopmat<int, gl_ScopeSubgroup, kRows, kColumns"));
}

TEST(Library, EachFunctionHasTheTypesAndUsesThatItDeclares) {
  for (const Definition &function : library()) {
    if (function.source.empty() || function.parameters.empty())
      continue;
    Builder builder;
    Values arguments;
    std::string signature = function.type.name() + " " + function.name.str() + "\\(";
    for (const Type type : function.parameters) {
      arguments.push_back(zeroOf(type));
      signature += "[^,)]*\\b" + type.name() + " \\w+[,)]\\s*";
    }
    builder.evaluate(call(function, arguments));
    EXPECT_NO_THROW(compileShader(printGlsl({.body = builder.finish()}), {.vulkanMinorVersion = 2}))
        << function.name.str();
    EXPECT_THAT(function.source.str(), testing::ContainsRegex(signature));
  }
}

} // namespace
} // namespace vkmlc::codegen
