// advance.spv comes from: glslangValidator -V advance.comp -o advance.spv
// The same step as the kernel `advance`. Steps do not commute, so the result shows their order.
#version 450
layout(local_size_x = 32) in;
layout(binding = 0, std430) buffer Data { uint words[]; };
layout(push_constant) uniform Step { uint factor, term; };

void main() { words[gl_GlobalInvocationID.x] = words[gl_GlobalInvocationID.x] * factor + term; }
