#version 450
// to = factor * from, over a matrix that has strides of its own on each side.
#ifdef BY_ADDRESS
#extension GL_EXT_buffer_reference : require
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Floats { float at[]; };
layout(binding = 0) writeonly buffer To { float to[]; };
#else
layout(binding = 0) readonly buffer From { float at[]; } from;
layout(binding = 1) writeonly buffer To { float to[]; };
#endif
layout(local_size_x = 8) in;
layout(push_constant) uniform Constants {
#ifdef BY_ADDRESS
  Floats from;
#endif
  int columns, factor;
  int fromStart, fromRowStride, fromColumnStride;
  int toStart, toRowStride, toColumnStride;
};

void main() {
  int column = int(gl_GlobalInvocationID.x), row = int(gl_GlobalInvocationID.y);
  if (column < columns)
    to[toStart + row * toRowStride + column * toColumnStride] =
        factor * from.at[fromStart + row * fromRowStride + column * fromColumnStride];
}
