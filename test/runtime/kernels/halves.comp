#version 450
// A row of results for each pair of operands, from each kind of fp16 arithmetic.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 2) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer Result { float result[][6]; };
// Without this, lavapipe drops a conversion to fp16 that is followed by one back.
shared f16vec2 pairs[2];
#ifdef ROUNDS
spirv_execution_mode(capabilities = [4467], 4462, 16); // RoundingModeRTE
#endif
#ifdef PRESERVES
spirv_execution_mode(capabilities = [4464], 4459, 16); // DenormPreserve
#endif
#ifdef MIXED
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912],
                  id = 6916) float mixedDot(f16vec2 x, f16vec2 y, float sum);
#endif

void main() {
  const uint i = gl_LocalInvocationIndex;
  pairs[i] = f16vec2(a[i], b[i]);
  barrier();
  const f16vec2 pair = pairs[i];
  const float16_t x = pair.x, y = pair.y;
  result[i] = float[](x, x + y, (pair * pair.yx).x, (pair * y).x, fma(x, y, y - x),
                      dot(pair, f16vec2(y, 0)));
#ifdef MIXED
  result[i][0] = mixedDot(pair, f16vec2(x, -1), 0.25);
#endif
}
