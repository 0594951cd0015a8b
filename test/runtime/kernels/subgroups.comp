#version 450
// A row of results for each invocation, from each subgroup operation that is emulated.
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = INVOCATIONS) in;
layout(binding = 0) readonly buffer A { int a[]; };
layout(binding = 1) readonly buffer B { int b[]; };
layout(binding = 2) writeonly buffer Result { int result[][17]; };
// 48 KiB, which is more than lavapipe claims to have.
shared int left[128][96];

void main() {
  const uint lane = gl_SubgroupInvocationID, i = gl_SubgroupID * gl_SubgroupSize + lane;
  const int x = a[i];
  left[i][95] = x;
  subgroupBarrier();
  const int last = left[min(i | (gl_SubgroupSize - 1), INVOCATIONS - 1)][95];
  result[i] = int[](
      int(gl_SubgroupSize), int(gl_NumSubgroups), int(subgroupElect()), last, subgroupAdd(x),
      int(subgroupAdd(float(x))), subgroupMul(x | 1), subgroupMin(x),
      int(subgroupMax(vec2(-x, x)).y), subgroupOr(1 << (i / 8)), int(subgroupAll(i != 70)),
      int(subgroupAny(i == 70)), subgroupShuffle(x, b[i]),
      subgroupShuffleXor(x, gl_SubgroupSize / 2), subgroupBroadcast(x, 3),
      subgroupClusteredAdd(x, 4), int(gl_LocalInvocationIndex));
#ifdef SCANS
  result[i][0] = subgroupInclusiveAdd(x);
#endif
}
