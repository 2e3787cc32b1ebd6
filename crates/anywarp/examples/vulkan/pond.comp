// pond.spv comes from: glslangValidator -V pond.comp -o pond.spv
// Everything is integer arithmetic, so that every device draws the same picture.
#version 450

layout(local_size_x = 16, local_size_y = 8) in;
// The height of the water at each pixel, and then the colour of each pixel.
layout(binding = 0, std430) buffer Pond { int words[]; };
layout(push_constant) uniform Job { int width, height, pass; };

int root(int square) {
    int result = 0;
    for (int bit = 1 << 14; bit > 0; bit >>= 1)
        if ((result + bit) * (result + bit) <= square) result += bit;
    return result;
}

// A sine of period 1024 and amplitude 1024, from two parabolas.
int wave(int phase) {
    int half_turn = phase & 511, arch = (half_turn * (512 - half_turn)) >> 6;
    return (phase & 512) == 0 ? arch : -arch;
}

// The rings round a drop, which die away towards `reach`.
int rings(ivec2 from_drop, int reach, int closeness) {
    int distance = root((from_drop.x * from_drop.x + from_drop.y * from_drop.y) << 8);
    int strength = max(reach - (distance >> 4), 0) * 256 / reach;
    return (wave((distance * closeness) >> 4) * strength * strength) >> 14;
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (at.x >= width || at.y >= height) return;
    int pixel = at.y * width + at.x;
    if (pass == 0) {
        words[pixel] = rings(at - ivec2(300, 250), 620, 19) + rings(at - ivec2(660, 380), 460, 25)
                     + rings(at - ivec2(720, 110), 230, 36);
        return;
    }
    // Darkens the corners of what the kernel has painted.
    ivec2 outward = abs(2 * at - ivec2(width, height)) * 256 / ivec2(width, height);
    int light = 256 - ((outward.x * outward.x + outward.y * outward.y) >> 10);
    int colour = words[width * height + pixel];
    ivec3 dimmed = ((ivec3(colour) >> ivec3(0, 8, 16) & 255) * light) >> 8;
    words[width * height + pixel] = dimmed.r | dimmed.g << 8 | dimmed.b << 16 | 255 << 24;
}
