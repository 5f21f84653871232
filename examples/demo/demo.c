/* A toy image encoder with four stages, each of which meets an unwinder differently.
 * It uses no libc, so that its recording replays anywhere with this one small file. */
#include <stddef.h>
#include <stdint.h>

#define NOINLINE __attribute__((noinline))

enum { PIXELS = 4096, FRAMES = 400 };

/* In routines.S. */
uint32_t checksum(const uint32_t *words, size_t count);
void call_aligned(void (*function)(void));

static uint32_t image[PIXELS];

static NOINLINE void draw_noise(void)
{
    uint32_t seed = 1;
    for (size_t i = 0; i < PIXELS; i++) {
        seed = seed * 1664525 + 1013904223;
        image[i] = seed >> 20;
    }
}

static NOINLINE size_t partition(uint32_t *pixels, size_t count)
{
    uint32_t pivot = pixels[count - 1];
    size_t darker = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t pixel = pixels[i];
        if (pixel <= pivot) {
            pixels[i] = pixels[darker];
            pixels[darker++] = pixel;
        }
    }
    return darker - 1;
}

/* Ordinary code: its stacks are complete. */
static NOINLINE void sort_palette(uint32_t *pixels, size_t count)
{
    if (count < 2)
        return;
    size_t middle = partition(pixels, count);
    sort_palette(pixels, middle);
    sort_palette(pixels + middle + 1, count - middle - 1);
}

static NOINLINE void average(uint32_t *to, const uint32_t *from)
{
    for (size_t i = 0; i < PIXELS; i++)
        to[i] = (from[i] + from[(i + 1) % PIXELS] + from[(i + 2) % PIXELS]) / 3;
}

/* Its frame is twice the size of perf's default stack dump. */
static NOINLINE void blur(void)
{
    uint32_t copy[PIXELS];
    for (int pass = 0; pass < 8; pass++) {
        average(copy, image);
        average(image, copy);
    }
}

/* It leaves rbx alone, so its table has no rule for rbx, and its caller's table needs rbx. */
static NOINLINE void dither(void)
{
    uint32_t error = 0;
    for (size_t i = 0; i < 3 * (size_t)PIXELS; i++) {
        uint32_t wanted = image[i % PIXELS] + error;
        error = wanted % 5;
        image[i % PIXELS] = wanted - error;
    }
}

static NOINLINE uint32_t encode_frame(void)
{
    draw_noise();
    sort_palette(image, PIXELS);
    blur();
    call_aligned(dither);
    return checksum(image, PIXELS);
}

int main(void)
{
    uint32_t first = encode_frame();
    for (int frame = 1; frame < FRAMES; frame++) {
        if (encode_frame() != first)
            return 1;
    }
    return 0;
}
