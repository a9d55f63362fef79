// Scales a generated picture up and down with stb's floating-point filters.
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb_image_resize.h>
#include <stdio.h>

enum { kSide = 256, kLargest = 400 };
static unsigned char picture[kSide * kSide * 3], scaled[kLargest * kLargest * 3];

int main(void) {
  for (int i = 0; i < sizeof picture; ++i) picture[i] = i % 768 * (i / 768) / 300 + i % 23;
  for (int side = 100; side <= kLargest; side += 30) {
    if (!stbir_resize_uint8(picture, kSide, kSide, 0, scaled, side, side, 0, 3)) return 1;
    printf("%d\n", scaled[side * side]);
  }
}
