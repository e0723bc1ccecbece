"""What this processor can run. Compiled for the baseline, so that it is always safe to ask."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    static int anygram_has_avx2(void) {  /* the builtins also ask the operating system */
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    }
    #elif defined(_M_X64) && !defined(_M_ARM64EC)
    #include <immintrin.h>
    #include <intrin.h>
    static int anygram_has_avx2(void) {
        const int fma_xsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
        int words[4];
        __cpuid(words, 0);
        if (words[0] < 7) return 0;
        __cpuid(words, 1);
        if ((words[2] & fma_xsave_avx) != fma_xsave_avx || (_xgetbv(0) & 6) != 6) return 0;
        __cpuidex(words, 7, 0);
        return words[1] >> 5 & 1;
    }
    #else
    static int anygram_has_avx2(void) { return 0; }
    #endif
    """
    bint anygram_has_avx2()


def has_avx2():
    """Whether the processor has AVX2 and FMA, and the operating system saves their registers."""
    return anygram_has_avx2()
