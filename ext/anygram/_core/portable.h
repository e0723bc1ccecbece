/* The one compiler hint that the kernels use, in a form that every compiler takes. */
#pragma once

#if defined(__GNUC__) || defined(__clang__)
#define anygram_prefetch(address) __builtin_prefetch(address)
#elif defined(_M_X64)
#include <xmmintrin.h>
#define anygram_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define anygram_prefetch(address) ((void)0)
#endif
