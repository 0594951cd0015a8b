#version 450
// One float as an integer, for the host to read back.
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer From { float from; };
layout(binding = 1) writeonly buffer To { int to; };

void main() { to = int(from); }
