#version 450
// sum = a + b, but only if the constants were specialised to lavapipe's matrix shape.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 8) in;
layout(constant_id = 0) const int rows = 16;
layout(constant_id = 1) const int columns = 16;
layout(constant_id = 2) const int depth = 16;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer Sum { float sum[]; };

void main() {
  coopmat<float, gl_ScopeSubgroup, rows, columns, gl_MatrixUseAccumulator> eights = coopMatMulAdd(
      coopmat<float16_t, gl_ScopeSubgroup, rows, depth, gl_MatrixUseA>(1),
      coopmat<float16_t, gl_ScopeSubgroup, depth, columns, gl_MatrixUseB>(1),
      coopmat<float, gl_ScopeSubgroup, rows, columns, gl_MatrixUseAccumulator>(0));
  uint i = gl_GlobalInvocationID.x;
  if (i < sum.length())
    sum[i] = a[i] + b[i] + (eights[0] * rows * columns - 512);
}
