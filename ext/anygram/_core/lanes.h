/* A vector of floats as wide as the build allows, for AVX2, SSE2, NEON or plain C. */
#pragma once
#include <math.h>
#include <stdint.h>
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
#define lanes_plus _mm256_add_ps
#define lanes_minus _mm256_sub_ps
#define lanes_times _mm256_mul_ps
#define lanes_over _mm256_div_ps
#define lanes_lesser _mm256_min_ps
#define lanes_greater _mm256_max_ps
#define lanes_root _mm256_sqrt_ps
static inline Lanes lanes_widen(const int8_t *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}
typedef __m256i Wholes;
#define no_wholes _mm256_setzero_si256
#define lanes_from _mm256_cvtepi32_ps
static inline Wholes add_pairs(const int16_t *each, const int16_t *shared, Wholes sums) {
    int32_t pair;
    memcpy(&pair, shared, sizeof pair);
    Wholes pairs = _mm256_loadu_si256((const Wholes *)each);
    return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi32(pair)));
}
static inline Lanes lanes_with_bits(Lanes whole) {
    return _mm256_castsi256_ps(_mm256_cvtps_epi32(whole));
}
static inline void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float *out) {
    Lanes ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    Lanes cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
    Lanes all = _mm256_add_ps(_mm256_shuffle_ps(ab, cd, 0x44), _mm256_shuffle_ps(ab, cd, 0xEE));
    _mm_storeu_ps(out, _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1)));
}

#elif defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define LANES 4
typedef __m128 Lanes;
#define lanes_load _mm_loadu_ps
#define lanes_store _mm_storeu_ps
#define lanes_of _mm_set1_ps
#define lanes_plus _mm_add_ps
#define lanes_minus _mm_sub_ps
#define lanes_times _mm_mul_ps
#define lanes_over _mm_div_ps
#define lanes_lesser _mm_min_ps
#define lanes_greater _mm_max_ps
#define lanes_root _mm_sqrt_ps
static inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
    return lanes_plus(lanes_times(a, b), c);
}
static inline Lanes lanes_widen(const int8_t *from) {
    int32_t four;
    memcpy(&four, from, sizeof four);
    __m128i bytes = _mm_cvtsi32_si128(four), pairs = _mm_unpacklo_epi8(bytes, bytes);
    return _mm_cvtepi32_ps(_mm_srai_epi32(_mm_unpacklo_epi16(pairs, pairs), 24));
}
typedef __m128i Wholes;
#define no_wholes _mm_setzero_si128
#define lanes_from _mm_cvtepi32_ps
static inline Wholes add_pairs(const int16_t *each, const int16_t *shared, Wholes sums) {
    int32_t pair;
    memcpy(&pair, shared, sizeof pair);
    Wholes pairs = _mm_loadu_si128((const Wholes *)each);
    return _mm_add_epi32(sums, _mm_madd_epi16(pairs, _mm_set1_epi32(pair)));
}
static inline Lanes lanes_with_bits(Lanes whole) { return _mm_castsi128_ps(_mm_cvtps_epi32(whole)); }
static inline void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float *out) {
    Lanes ab = lanes_plus(_mm_unpacklo_ps(a, b), _mm_unpackhi_ps(a, b));
    Lanes cd = lanes_plus(_mm_unpacklo_ps(c, d), _mm_unpackhi_ps(c, d));
    lanes_store(out, lanes_plus(_mm_movelh_ps(ab, cd), _mm_movehl_ps(cd, ab)));
}

#elif defined(__aarch64__) || defined(_M_ARM64) || defined(_M_ARM64EC)
#include <arm_neon.h>
#define LANES 4
typedef float32x4_t Lanes;
#define lanes_load vld1q_f32
#define lanes_store vst1q_f32
#define lanes_of vdupq_n_f32
#define lanes_plus vaddq_f32
#define lanes_minus vsubq_f32
#define lanes_times vmulq_f32
#define lanes_over vdivq_f32
#define lanes_lesser vminnmq_f32
#define lanes_greater vmaxnmq_f32
#define lanes_root vsqrtq_f32
static inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) { return vfmaq_f32(c, a, b); }
static inline Lanes lanes_widen(const int8_t *from) {
    int32_t four;
    memcpy(&four, from, sizeof four);
    int16x8_t halves = vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four)));
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(halves)));
}
typedef int32x4_t Wholes;
#define no_wholes() vdupq_n_s32(0)
#define lanes_from vcvtq_f32_s32
static inline Wholes add_pairs(const int16_t *each, const int16_t *shared, Wholes sums) {
    int16x4x2_t pairs = vld2_s16(each);
    return vmlal_n_s16(vmlal_n_s16(sums, pairs.val[0], shared[0]), pairs.val[1], shared[1]);
}
static inline Lanes lanes_with_bits(Lanes whole) {
    return vreinterpretq_f32_s32(vcvtq_s32_f32(whole));
}
static inline void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float *out) {
    lanes_store(out, vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)));
}

#else
#define LANES 1
typedef float Lanes;
#define lanes_load(from) (*(from))
#define lanes_store(to, lanes) (*(to) = (lanes))
#define lanes_of(value) ((float)(value))
#define lanes_widen(from) ((float)*(from))
#define lanes_plus(a, b) ((a) + (b))
#define lanes_minus(a, b) ((a) - (b))
#define lanes_times(a, b) ((a) * (b))
#define lanes_over(a, b) ((a) / (b))
#define multiply_add(a, b, c) ((a) * (b) + (c))
#define lanes_lesser fminf
#define lanes_greater fmaxf
#define lanes_root sqrtf
typedef int32_t Wholes;
#define no_wholes() 0
#define lanes_from(wholes) ((float)(wholes))
static inline Wholes add_pairs(const int16_t *each, const int16_t *shared, Wholes sums) {
    return sums + each[0] * shared[0] + each[1] * shared[1];
}
static inline Lanes lanes_with_bits(Lanes whole) {
    int32_t bits = (int32_t)whole;
    memcpy(&whole, &bits, sizeof bits);
    return whole;
}
static inline void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float *out) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d;
}
#endif
