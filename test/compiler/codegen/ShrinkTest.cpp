#include "compiler/Codegen/Spirv/Spirv.h"

#include <gtest/gtest.h>

namespace vkmlc::codegen {
namespace {

/// The local variables that are left of `body`. Compiling also validates.
size_t countVariables(const std::string &body) {
  const std::string assembly = disassemble(compileShader(
      "#version 450\nlayout(binding = 0) buffer Data { vec4 data[]; };\nvoid main() {" + body + "}",
      {}));
  return llvm::StringRef(assembly).count(" Function\n");
}

TEST(Shrink, WhatIsStoredOnceNeedsNoVariable) {
  EXPECT_EQ(countVariables("vec4 v = data[0]; float f = v.y; if (f > 0) data[1] = v * f;"), 0);
}

TEST(Shrink, WhatChangesBetweenBlocksKeepsItsVariable) {
  EXPECT_EQ(countVariables("vec4 v = data[0]; if (data[2].x > 0) v += v; data[1] = v;"), 1);
  EXPECT_EQ(countVariables("float f = 1; do { f *= 2; } while (f < data[0].x); data[1].x = f;"), 1);
}

TEST(Shrink, AVectorThatIsWrittenInPartOrIndexedKeepsItsVariable) {
  EXPECT_EQ(countVariables("vec4 v = data[0]; v.y = 2; data[1] = v;"), 1);
  EXPECT_EQ(countVariables("vec4 v = data[0]; data[1].x = v[int(data[2].x)];"), 1);
}

TEST(Shrink, ABlockStoresAnAccumulatorOnce) {
  const std::string assembly = disassemble(compileShader(
      "#version 450\nlayout(binding = 0) buffer Data { float data[]; };\n"
      "void main() { float f = 0; f += data[0]; f += data[1]; f += data[2]; data[3] = f; }",
      {}));
  EXPECT_EQ(llvm::StringRef(assembly).count("OpLoad"), 3);
  EXPECT_EQ(llvm::StringRef(assembly).count("OpStore"), 2);
}

} // namespace
} // namespace vkmlc::codegen
