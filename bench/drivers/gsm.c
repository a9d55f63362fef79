// Encodes and decodes a noisy tone with the GSM speech codec.
#include <gsm.h>
#include <stdio.h>

int main(void) {
  gsm encoder = gsm_create(), decoder = gsm_create();
  unsigned noise = 1, sum = 0;
  for (int frame = 0; frame < 2000; ++frame) {
    gsm_signal samples[160];
    gsm_frame packed;
    for (int i = 0; i < 160; ++i) {
      noise = noise * 1103515245 + 12345;
      samples[i] = (i * (200 + frame % 300) & 8191) - 4096 + (noise >> 22);
    }
    gsm_encode(encoder, samples, packed);
    if (gsm_decode(decoder, packed, samples)) return 1;
    sum = sum * 31 + samples[frame % 160];
  }
  printf("%u\n", sum);
}
