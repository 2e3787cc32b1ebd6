// count.spv comes from: glslangValidator -V count.frag -o count.spv
#version 450
layout(binding = 0, std430) buffer Data { uint words[]; };
layout(push_constant) uniform Step { uint factor, term; };

void main() { atomicAdd(words[0], term); }
