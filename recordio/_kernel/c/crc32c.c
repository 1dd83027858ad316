/* CRC32C, by the processor's instruction where it has one and by table elsewhere. */
#include "kernel.h"

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#if defined(__GNUC__) || defined(__clang__)
#define HARDWARE __attribute__((target("sse4.2")))
#else
#define HARDWARE /* MSVC allows any instruction anywhere */
#endif
#define STEP_WORD(crc, word) ((uint32_t)_mm_crc32_u64(crc, word))
#define STEP_BYTE _mm_crc32_u8
#ifdef _WIN32
#include <intrin.h>
static bool has_sse42(void) {
    int registers[4];
    __cpuid(registers, 1);
    return registers[2] >> 20 & 1;
}
#define HAS_INSTRUCTION has_sse42
#else
#define HAS_INSTRUCTION() __builtin_cpu_supports("sse4.2")
#endif
#elif defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))
#ifdef __clang__
#define HARDWARE __attribute__((target("crc")))
#define STEP_WORD __builtin_arm_crc32cd
#define STEP_BYTE __builtin_arm_crc32cb
#else
#include <arm_acle.h>
#define HARDWARE __attribute__((target("+crc")))
#define STEP_WORD __crc32cd
#define STEP_BYTE __crc32cb
#endif
#ifdef __APPLE__
#define HAS_INSTRUCTION() true
#else
#include <asm/hwcap.h>
#include <sys/auxv.h>
#define HAS_INSTRUCTION() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#endif
#endif

static uint32_t byte_table[256];

static uint32_t times_x(uint32_t crc, int power) {
    while (power--) crc = (crc >> 1) ^ (crc & 1 ? 0x82f63b78u : 0);
    return crc;
}

uint32_t crc32c_by_table(uint32_t crc, const uint8_t *data, size_t size) {
    crc = ~crc;
    for (size_t i = 0; i < size; i++) crc = byte_table[(crc ^ data[i]) & 0xff] ^ (crc >> 8);
    return ~crc;
}

uint32_t (*crc32c_extend)(uint32_t, const uint8_t *, size_t) = crc32c_by_table;

#ifdef HARDWARE
/* The instruction takes three cycles but can start every cycle, so three lanes run side by side. */
enum { LANE = 256 };

/* What a lane of zeros does to each byte of the register: joins one lane's sum to the next. */
static uint32_t lane_table[4][256];

static uint32_t skip_lane(uint32_t crc) {
    return lane_table[0][crc & 0xff] ^ lane_table[1][(crc >> 8) & 0xff] ^ lane_table[2][(crc >> 16) & 0xff] ^
           lane_table[3][crc >> 24];
}

HARDWARE static uint32_t crc32c_by_instruction(uint32_t crc, const uint8_t *data, size_t size) {
    crc = ~crc;
    for (; size >= 3 * LANE; data += 3 * LANE, size -= 3 * LANE) {
        uint32_t second = 0, third = 0;
        for (size_t i = 0; i < LANE; i += 8) {
            crc = STEP_WORD(crc, load64(data + i));
            second = STEP_WORD(second, load64(data + LANE + i));
            third = STEP_WORD(third, load64(data + 2 * LANE + i));
        }
        crc = skip_lane(skip_lane(crc) ^ second) ^ third;
    }
    for (; size >= 8; data += 8, size -= 8) crc = STEP_WORD(crc, load64(data));
    for (; size; data++, size--) crc = STEP_BYTE(crc, *data);
    return ~crc;
}
#endif

#ifdef HAS_X86_VECTORS
/* Carry-less multiplication folds a vector of bytes onto a later one, which leaves the checksum as it was. */
#define FOLDING __attribute__((target("sse4.2,avx512f,vpclmulqdq")))
enum { VECTOR = 64, WAYS = 4, WORTH_FOLDING = 3 * VECTOR, WORTH_WAYS = 1024 };

/* For folding by one vector, and by WAYS: a factor for each half of 16 bytes. */
static uint64_t near_factors[2], far_factors[2];

static void set_factors(uint64_t *factors, int distance) {
    factors[0] = times_x(1u << 31, 8 * distance + 31);
    factors[1] = times_x(1u << 31, 8 * distance - 33);
}

FOLDING static inline __m512i fold(__m512i sum, const uint64_t *factors, __m512i onto) {
    __m512i by = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)factors));
    return _mm512_clmulepi64_epi128(sum, by, 0x00) ^ _mm512_clmulepi64_epi128(sum, by, 0x11) ^ onto;
}

FOLDING static uint32_t crc32c_by_folding(uint32_t crc, const uint8_t *data, size_t size) {
    if (size < WORTH_FOLDING) return crc32c_by_instruction(crc, data, size);
    __m512i sum = _mm512_loadu_si512(data) ^ (__m512i){~crc};
    size_t at = VECTOR;
    if (size >= WORTH_WAYS) {
        __m512i sums[WAYS] = {sum};
        for (int way = 1; way < WAYS; way++, at += VECTOR) sums[way] = _mm512_loadu_si512(data + at);
        while (size - at >= WAYS * VECTOR)
            for (int way = 0; way < WAYS; way++, at += VECTOR)
                sums[way] = fold(sums[way], far_factors, _mm512_loadu_si512(data + at));
        sum = sums[0];
        for (int way = 1; way < WAYS; way++) sum = fold(sum, near_factors, sums[way]);
    }
    for (; size - at >= VECTOR; at += VECTOR) sum = fold(sum, near_factors, _mm512_loadu_si512(data + at));
    crc = 0;
    for (int word = 0; word < VECTOR / 8; word++) crc = STEP_WORD(crc, (uint64_t)sum[word]);
    _mm256_zeroupper(); /* GCC leaves it out before a tail call, and SSE code then crawls on Intel */
    return crc32c_by_instruction(~crc, data + at, size - at);
}
#endif

void crc32c_init(void) {
    for (uint32_t byte = 0; byte < 256; byte++) byte_table[byte] = times_x(byte, 8);
#ifdef HARDWARE
    if (!HAS_INSTRUCTION()) return;
    static const uint8_t zeros[LANE] = {0};
    for (int place = 0; place < 4; place++)
        for (uint32_t byte = 0; byte < 256; byte++)
            lane_table[place][byte] = ~crc32c_by_instruction(~(byte << (8 * place)), zeros, LANE);
    crc32c_extend = crc32c_by_instruction;
#endif
#ifdef HAS_X86_VECTORS
    set_factors(near_factors, VECTOR);
    set_factors(far_factors, WAYS * VECTOR);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq")) crc32c_extend = crc32c_by_folding;
#endif
}
