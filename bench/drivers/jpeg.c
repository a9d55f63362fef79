// Writes a generated picture as JPEG and reads it back, with stb's codecs.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_NO_SIMD  // Vectors are the compiler's job here.
#include <stb_image.h>
#include <stb_image_write.h>

enum { kSide = 256 };
static unsigned char picture[kSide * kSide * 3], file[1 << 20];
static int size;

static void append(void* user, void* bytes, int length) {
  for (int i = 0; i < length; ++i) file[size++] = ((unsigned char*)bytes)[i];
}

int main(void) {
  for (int i = 0; i < sizeof picture; ++i) picture[i] = i % 768 * (i / 768) / 300 + rand() % 24;
  for (int quality = 40; quality < 100; quality += 4) {
    int width, height;
    size = 0;
    stbi_write_jpg_to_func(append, NULL, kSide, kSide, 3, picture, quality);
    unsigned char* read = stbi_load_from_memory(file, size, &width, &height, NULL, 3);
    if (!read) return 1;
    printf("%d %d\n", size, read[quality]);
    free(read);
  }
}
