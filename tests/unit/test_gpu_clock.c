/* The fit of a device's clock, against simulated devices whose true times are known. */
#include <math.h>

#include "base/macros.h"
#include "record/gpu/clock.h"
#include "unit.h"

enum {
    COMMANDS = 20000,
    BATCH = 200,
};

struct device {
    double drift;
    /* Between calls, and of a kernel. Where kernels are the longer, the queue grows deep. */
    int64_t spacing_ns, kernel_ns;
    /* The device's clock jumps by this much halfway through. */
    int64_t step_ns;
    bool lacks_stages;
};

struct outcome {
    int64_t worst_ns, stated_ns;
    /* Commands that are further off than was stated for them, or overlap the one before. */
    int understated, overlaps;
    double drift;
};

static int64_t noise(int64_t limit)
{
    static uint64_t seed = 1;
    return (int64_t)(next_random(&seed) % limit);
}

static uint64_t stamp(const struct device *device, int64_t step_ns, int64_t time_ns)
{
    return UINT64_C(1700000000000000000) + step_ns + time_ns +
           llround((double)time_ns * device->drift);
}

static struct outcome simulate(struct device device)
{
    struct gpu_clock clock = {0};
    struct outcome outcome = {0};
    int64_t now_ns = 5000000000, free_ns = 0, placed_end_ns = 0;
    for (int first = 0; first < COMMANDS; first += BATCH) {
        struct gpu_witness witnesses[BATCH];
        int64_t truth[BATCH];
        for (int i = 0; i < BATCH; i++) {
            int64_t step_ns = first + i > COMMANDS / 2 + 77 ? device.step_ns : 0;
            now_ns += device.spacing_ns;
            int64_t queued_ns = now_ns + 300 + noise(2000);
            truth[i] = MAX(queued_ns + 4000 + noise(4000), free_ns);
            free_ns = truth[i] + device.kernel_ns;
            uint64_t begin = stamp(&device, step_ns, truth[i]);
            uint64_t queued = device.lacks_stages ? begin : stamp(&device, step_ns, queued_ns);
            witnesses[i] =
                (struct gpu_witness){now_ns,
                                     queued_ns + 300 + noise(2000),
                                     free_ns + 2000 + noise(50000),
                                     {queued, queued, begin, stamp(&device, step_ns, free_ns)},
                                     !device.lacks_stages};
            gpu_clock_observe(&clock, &witnesses[i]);
        }
        gpu_clock_fit(&clock);
        for (int i = 0; i < BATCH; i++) {
            struct gpu_placement at = gpu_clock_place(&clock, &witnesses[i]);
            assert_true(witnesses[i].call_begin_ns <= at.queued_ns);
            assert_true(at.queued_ns <= at.submitted_ns && at.submitted_ns <= at.begin_ns);
            int64_t off_ns = llabs(at.begin_ns - truth[i]);
            outcome.worst_ns = MAX(outcome.worst_ns, off_ns);
            outcome.stated_ns = MAX(outcome.stated_ns, at.error_ns);
            outcome.understated += off_ns > at.error_ns + 2;
            outcome.overlaps += at.begin_ns < placed_end_ns;
            placed_end_ns =
                at.begin_ns + (int64_t)(witnesses[i].times.end - witnesses[i].times.begin);
        }
    }
    outcome.drift = 1 / (1 + clock.drift) - 1;
    return outcome;
}

static void test_drift_is_found(void **state)
{
    static const double drifts[] = {0, 30e-6, -500e-6, 0.01};
    for (size_t i = 0; i < ARRAY_SIZE(drifts); i++) {
        struct outcome outcome = simulate((struct device){drifts[i], 1000000, 20000});
        assert_true(fabs(outcome.drift - drifts[i]) < 1e-6);
        assert_in_range(outcome.stated_ns, 1, 5000);
        assert_int_equal(outcome.understated, 0);
    }
}

static void test_a_deep_queue_keeps_its_order(void **state)
{
    struct outcome outcome = simulate((struct device){-100e-6, 10000, 100000});
    assert_in_range(outcome.worst_ns, 0, 20000);
    assert_int_equal(outcome.understated, 0);
    assert_int_equal(outcome.overlaps, 0);
}

static void test_a_step_either_way_is_followed(void **state)
{
    for (int64_t step_ns = -3000000000; step_ns <= 3000000000; step_ns += 6000000000) {
        struct outcome outcome = simulate((struct device){10e-6, 100000, 20000, step_ns});
        assert_in_range(outcome.worst_ns, 0, outcome.stated_ns);
        assert_in_range(outcome.stated_ns, 1, 5000);
    }
}

static void test_without_stages_the_error_is_larger_and_stated(void **state)
{
    struct outcome outcome = simulate((struct device){50e-6, 100000, 20000, .lacks_stages = true});
    assert_in_range(outcome.stated_ns, 1000, 30000);
    assert_int_equal(outcome.understated, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_drift_is_found),
        cmocka_unit_test(test_a_deep_queue_keeps_its_order),
        cmocka_unit_test(test_a_step_either_way_is_followed),
        cmocka_unit_test(test_without_stages_the_error_is_larger_and_stated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
