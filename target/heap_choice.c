#include "heap_choice.h"

#include "capture.h"
#include "objects.h"
#include "records.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* One place in the program may have a burst of 40,000 samples, and then 10,000 a second. */
#define SAMPLE_COST_NS INT64_C(100000)
#define BURST_NS (40000 * SAMPLE_COST_NS)
/* It is thinned by half again for each so many more. */
#define WIDENING_STEP_NS (2048 * SAMPLE_COST_NS)

enum {
    PLACE_BITS = 10,
    /* With --alloc=1, a thread looks at the backlog once in so many calls. */
    CALLS_PER_LOOK = 16,
};

/* The bounds of our own code, from the linker. */
extern __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];

_Thread_local uint64_t bytes_to_point;
/* 0 until the thread's first call. */
static _Thread_local uint64_t random_state;
/* Until then `bytes_to_point` is 0 only so that the next call is seen. */
static _Thread_local bool has_point;

/* For each place, by a hash: when its samples so far will have been paid for. */
static _Atomic int64_t paid_until_ns[1 << PLACE_BITS];

/* wyrand. */
static uint64_t random_bits(void)
{
    random_state += UINT64_C(0xa0761d6478bd642f);
    __uint128_t product = (__uint128_t)random_state * (random_state ^ UINT64_C(0xe7037ed1a0b428db));
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* -ln(bits / 2^64), with 30 bits after the point. Floating point could raise a flag or a trap of
 * the program's. With the fraction as m / 2^shift, and m in [1/2, 1), it is shift * ln 2 - ln m;
 * and -ln m is 2 (z + z^3/3 + ...) for z = (1 - m) / (1 + m), which is at most 1/3. */
static uint64_t negative_log(uint64_t bits)
{
    const uint64_t one = 1 << 30, ln_2 = 744261118;
    unsigned shift = __builtin_clzll(bits | 1);
    uint64_t m = (bits | 1) << shift >> 34;
    uint64_t z = ((one - m) << 30) / (one + m), square = z * z >> 30, sum = 0;
#pragma GCC unroll 7
    for (unsigned odd = 1; odd <= 13; odd += 2, z = z * square >> 30)
        sum += z / odd;
    return shift * ln_2 + 2 * sum;
}

static uint64_t draw_distance(void)
{
    return library.heap_spacing == 1
               ? 0
               : (uint64_t)((__uint128_t)negative_log(random_bits()) * library.heap_spacing >> 30);
}

/* From half of the lanes on, each one that is full widens further; CPU samples need the rest. */
static unsigned widening_for_backlog(uint32_t tid)
{
    uint32_t half = library.lane_count / 2, full = records_full_lanes(tid);
    unsigned asked = atomic_load_explicit(&library.channel->heap_widening, memory_order_relaxed);
    return asked % 64 + (full > half ? (full - half) * MAX_HEAP_WIDENING / half : 0);
}

static bool survives(unsigned *widening)
{
    if (*widening > MAX_HEAP_WIDENING)
        *widening = MAX_HEAP_WIDENING;
    return !*widening || !(random_bits() >> (64 - *widening));
}

/* A place is a caller and a size within a factor of two, so that a storm of one does not cost the
 * others their precision. Threads may overwrite each other's payments, which only widens less. */
static bool survives_rate(size_t size, const void *caller, unsigned *widening)
{
    uint64_t place = ((uintptr_t)caller << 6 | __builtin_clzll(size | 1)) * GOLDEN_RATIO;
    _Atomic int64_t *paid = &paid_until_ns[place >> (64 - PLACE_BITS)];
    int64_t now_ns = records_now_ns();
    int64_t debt_ns = atomic_load_explicit(paid, memory_order_relaxed) - now_ns;
    if (debt_ns > BURST_NS)
        *widening += (debt_ns - BURST_NS) / WIDENING_STEP_NS;
    if (!survives(widening))
        return false;
    atomic_store_explicit(paid, now_ns + (debt_ns > 0 ? debt_ns : 0) + SAMPLE_COST_NS,
                          memory_order_relaxed);
    return true;
}

bool heap_choose(size_t size, const void *caller, unsigned *ret_widening)
{
    struct thread_facts thread;
    if (!capture_thread(&thread)) {
        bool for_good = library.stopped || (library.channel && library.channel->closed);
        bytes_to_point = for_good ? NO_POINT : 0;
        return false;
    }
    if (!random_state)
        random_state = ((uint64_t)records_now_ns() * GOLDEN_RATIO ^ thread.tid) * GOLDEN_RATIO | 1;
    /* The points have no memory, so the line may begin anew at any call. */
    bool is_hit = has_point || draw_distance() < size + HEAP_SIZE_BIAS;
    has_point = !objects_poll();
    bytes_to_point = has_point ? draw_distance() : 0;
    if (!is_hit || ((const char *)caller >= __ehdr_start && (const char *)caller < __etext))
        return false;
    static _Thread_local unsigned calls, backlog_widening;
    if (library.heap_spacing > 1 || calls++ % CALLS_PER_LOOK == 0)
        backlog_widening = widening_for_backlog(thread.tid);
    *ret_widening = backlog_widening;
    return library.heap_spacing == 1 ? survives(ret_widening)
                                     : survives_rate(size, caller, ret_widening);
}

void heap_choice_reset(void)
{
    bytes_to_point = random_state = has_point = 0;
}
