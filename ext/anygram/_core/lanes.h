/* A vector of floats as wide as the build allows, and the few operations that dot products need. */
#pragma once
#include <string.h>

#define TINY 1e-35f
typedef float *__restrict Exclusive;

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#include <immintrin.h>
/* Denormals cost x86 up to a hundred cycles each. Returns the mode to restore. */
static inline unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
static inline void restore_denormals(unsigned mode) { _mm_setcsr(mode); }
static inline void divide_each(const float *above, const float *below, float *out) {
    __m128 divisors = _mm_add_ps(_mm_loadu_ps(below), _mm_set1_ps(TINY));
    _mm_storeu_ps(out, _mm_div_ps(_mm_loadu_ps(above), divisors));
}
#else
static inline unsigned flush_denormals(void) { return 0; }
static inline void restore_denormals(unsigned mode) { (void)mode; }
static inline void divide_each(const float *above, const float *below, float *out) {
    for (int i = 0; i < 4; i++) out[i] = above[i] / (below[i] + TINY);
}
#endif

#if defined(__AVX2__) && (defined(__FMA__) || defined(_MSC_VER))
#define LANES 8
typedef __m256 Lanes;
#define lanes_load _mm256_loadu_ps
#define lanes_store _mm256_storeu_ps
#define lanes_of _mm256_set1_ps
#define multiply_add _mm256_fmadd_ps
static inline void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float *out) {
    Lanes ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    Lanes cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
    Lanes all = _mm256_add_ps(_mm256_shuffle_ps(ab, cd, 0x44), _mm256_shuffle_ps(ab, cd, 0xEE));
    _mm_storeu_ps(out, _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1)));
}

#else
#define LANES 4
#if defined(__GNUC__)
typedef float Lanes __attribute__((vector_size(16)));
static inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) { return a * b + c; }
#else
typedef struct { float at[LANES]; } Lanes;
static inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
    for (int i = 0; i < LANES; i++) c.at[i] += a.at[i] * b.at[i];
    return c;
}
#endif
static inline Lanes lanes_load(const float *from) {
    Lanes lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}
static inline void lanes_store(float *to, Lanes lanes) { memcpy(to, &lanes, sizeof lanes); }
static inline Lanes lanes_of(float value) {
    const float copies[LANES] = {value, value, value, value};
    return lanes_load(copies);
}
static inline void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float *out) {
    float x[4][LANES];
    lanes_store(x[0], a), lanes_store(x[1], b), lanes_store(x[2], c), lanes_store(x[3], d);
    for (int i = 0; i < 4; i++) out[i] = (x[i][0] + x[i][2]) + (x[i][1] + x[i][3]);
}
#endif
