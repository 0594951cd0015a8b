#version 450
// In place of add.comp: what a driver may fold away unless it is asked not to.
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < c.length())
    c[i] = a[i] * 0.0;
}
