#version 450
layout(push_constant) uniform Scene { float angle; };
layout(location = 0) out vec3 colour;

void main() {
  float turn = angle + gl_VertexIndex * radians(120.0);
  gl_Position = vec4(0.9 * cos(turn), 0.9 * sin(turn), 0, 1);
  colour = vec3(equal(ivec3(gl_VertexIndex), ivec3(0, 1, 2)));
}
