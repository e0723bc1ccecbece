/* The few operations that C lacks, each in a form that every compiler takes. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define ANYGRAM_SSE2
#include <emmintrin.h>
#elif defined(__aarch64__) || defined(_M_ARM64)
#define ANYGRAM_NEON
#include <arm_neon.h>
#endif

#if defined(__GNUC__) || defined(__clang__)
/* Without the empty statement, GCC deletes the calls of a function that only prefetches. */
#define anygram_prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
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

/* A bit for each of sixteen keys of 1, 2 or 4 bytes, at any address: whether it is the one given. */
static inline uint32_t anygram_match_sixteen(const uint8_t *keys, uint32_t key, int bytes) {
#if defined(ANYGRAM_SSE2)
    const __m128i *at = (const __m128i *)keys;
    __m128i wanted, half[2];
    if (bytes == 1) return _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(at), _mm_set1_epi8((char)key)));
    wanted = bytes == 2 ? _mm_set1_epi16((short)key) : _mm_set1_epi32((int)key);
    for (int i = 0; i < 2; i++)
        half[i] = bytes == 2 ? _mm_cmpeq_epi16(_mm_loadu_si128(at + i), wanted)
                             : _mm_packs_epi32(_mm_cmpeq_epi32(_mm_loadu_si128(at + 2 * i), wanted),
                                               _mm_cmpeq_epi32(_mm_loadu_si128(at + 2 * i + 1), wanted));
    return _mm_movemask_epi8(_mm_packs_epi16(half[0], half[1]));
#elif defined(ANYGRAM_NEON)
    static const uint8_t places[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    uint32_t bits = 0;
    for (int i = 0; i < 2; i++) {
        const uint8_t *at = keys + 8 * bytes * i;
        uint8x8_t same;
        if (bytes == 1) same = vceq_u8(vld1_u8(at), vdup_n_u8((uint8_t)key));
        else if (bytes == 2) same = vmovn_u16(vceqq_u16(vreinterpretq_u16_u8(vld1q_u8(at)), vdupq_n_u16((uint16_t)key)));
        else same = vmovn_u16(vcombine_u16(
            vmovn_u32(vceqq_u32(vreinterpretq_u32_u8(vld1q_u8(at)), vdupq_n_u32(key))),
            vmovn_u32(vceqq_u32(vreinterpretq_u32_u8(vld1q_u8(at + 16)), vdupq_n_u32(key)))));
        bits |= (uint32_t)vaddv_u8(vand_u8(same, vld1_u8(places))) << 8 * i;
    }
    return bits;
#else
    uint32_t bits = 0;
    for (int i = 0; i < 16; i++) bits |= (uint32_t)!memcmp(keys + i * bytes, &key, bytes) << i;
    return bits;
#endif
}
