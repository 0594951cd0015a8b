#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_KHR_shader_subgroup_basic : require
// sum = a + b, reading by address. It is right only if a workgroup is one full subgroup.
layout(local_size_x = 8) in;
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Floats { float at[]; };
layout(push_constant) uniform Addresses { Floats a; Floats b; };
layout(binding = 0) writeonly buffer Sum { float sum[]; };

void main() {
  uint i = gl_WorkGroupID.x * gl_SubgroupSize + gl_SubgroupInvocationID;
  if (i < sum.length())
    sum[i] = a.at[i] + b.at[i];
}
