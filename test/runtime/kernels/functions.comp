#version 450
// result = function(a, b), for each instruction that the unkind driver rewrites.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer A { vec2 a[]; };
layout(binding = 1) readonly buffer B { vec2 b[]; };
layout(binding = 2) writeonly buffer Result { vec2 result[]; };
layout(push_constant) uniform Constants { int function; };
shared vec2 tile[3][7];

vec2 apply(vec2 x, vec2 y) {
  ivec2 m = floatBitsToInt(x), n = floatBitsToInt(y);
  switch (function) {
  case 0: return x / y;
  case 1: return x / x;
  case 2: return x / 41.0;
  case 3: return sqrt(x);
  case 4: return inversesqrt(x);
  case 5: return exp(x);
  case 6: return exp2(x);
  case 7: return log(x);
  case 8: return log2(x);
  case 9: return pow(x, y);
  case 10: return sin(x);
  case 11: return cos(x);
  case 12: return tanh(x);
  case 13: return fma(x, x, y);
  case 14: return x + y;
  case 15: return x * y;
  case 16: return min(x, y);
  case 17: return max(x, y);
  case 18: return clamp(x, 0.0, 1.0);
  case 19: return round(x);
  case 20: return roundEven(x);
  case 21: return uintBitsToFloat(uvec2(packHalf2x16(x)) >> uvec2(0, 16) & 0xffffu);
  case 22: return unpackHalf2x16(uint(m.x | m.y << 16));
  case 23: return uintBitsToFloat(uvec2(packFloat2x16(f16vec2(x))) >> uvec2(0, 16) & 0xffffu);
  case 24: return vec2(unpackFloat2x16(uint(m.x | m.y << 16)));
  case 25: return intBitsToFloat(m % n);
  case 26: return intBitsToFloat(m / n);
  case 27: return intBitsToFloat(m << n);
  case 28: return intBitsToFloat(ivec2(x));
  case 29: return uintBitsToFloat(uvec2(x));
  case 30: return vec2(gl_SubgroupInvocationID % 4, gl_LocalInvocationIndex);
  case 31: return vec2(gl_LocalInvocationID.xy + gl_GlobalInvocationID.xy);
  case 32: return b[m.x];
  }
  // Only the first element of the tile is ever written.
  return tile[m.x / 7][m.x % 7];
}

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (gl_LocalInvocationID.x == 0)
    tile[0][0] = b[i];
  barrier();
  if (i < result.length())
    result[i] = apply(a[i], b[i]);
}
