#version 450
// to = factor * from, with a workgroup for each element. It can be launched in slices.
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer From { float from[]; };
layout(binding = 1) writeonly buffer To { float to[]; };
layout(push_constant) uniform Constants { int factor, firstGroup; };

void main() {
  int i = firstGroup + int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
  to[i] = factor * from[i];
}
