/* The few operations that C lacks, each in a form that every compiler takes. */
#pragma once
#include <stdint.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define ANYGRAM_SSE2
#include <emmintrin.h>
#endif

#if defined(__GNUC__) || defined(__clang__)
#define anygram_prefetch(address) __builtin_prefetch(address)
#elif defined(ANYGRAM_SSE2)
#define anygram_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define anygram_prefetch(address) ((void)0)
#endif

/* The place of the lowest bit that is set; there must be one. */
#if defined(_MSC_VER)
#include <intrin.h>
static inline int anygram_lowest_bit(uint64_t bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
}
#else
#define anygram_lowest_bit(bits) __builtin_ctzll(bits)
#endif

/* A bit for each of eight pairs of words: whether the first word, under the mask, is the key. */
static inline uint32_t anygram_match_eight(const void *pairs, uint32_t mask, uint32_t key) {
#ifdef ANYGRAM_SSE2
    const float *words = (const float *)pairs;
    __m128i masks = _mm_set1_epi32((int)mask), keys = _mm_set1_epi32((int)key), half[2];
    for (int i = 0; i < 2; i++) {
        __m128 firsts = _mm_shuffle_ps(_mm_loadu_ps(words + 8 * i), _mm_loadu_ps(words + 8 * i + 4), 0x88);
        half[i] = _mm_cmpeq_epi32(_mm_and_si128(_mm_castps_si128(firsts), masks), keys);
    }
    return (uint32_t)_mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(half[0], half[1]), _mm_setzero_si128()));
#else
    uint32_t bits = 0;
    for (int i = 0; i < 8; i++) bits |= (uint32_t)((((const uint32_t *)pairs)[2 * i] & mask) == key) << i;
    return bits;
#endif
}
