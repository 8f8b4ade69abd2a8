/* How often `diff` is wrong, on simulated programs under a simulated sampler. */
#include <math.h>

#include "base/macros.h"
#include "query/diff.h"
#include "unit.h"

enum {
    /* Beside three large functions, of which the first is the one that is slowed. */
    SMALL_FUNCTIONS = 60,
    FUNCTIONS = 3 + SMALL_FUNCTIONS,
};

struct experiment {
    int samples, trials;
    /* How many times the program goes through its functions; 0 draws each sample at random. */
    int rounds;
    double slowdown;
};

struct outcome {
    /* Trials that named the slowed function, and trials that named any unchanged one. */
    int found, false_alarms;
};

static uint64_t seed;

/* Uniform between -1 and 1. */
static double wobble(void)
{
    return (double)(next_random(&seed) >> 11) * 0x1p-52 - 1;
}

/* The whole machine is up to 5% off in each run, and each function up to 1.5% more. */
static void simulate(struct experiment experiment, double slowdown, struct query *query)
{
    static const struct filter_options no_filters;
    struct profile *profile = &query->profile;
    assert_ok(query_init(query, &no_filters, DETAIL_SAMPLES, NULL));
    struct sample_value values[] = {{.amount = 1e6}, {.amount = 1}};
    assert_ok(profile_add_value_type(profile, VALUE_CPU_TIME, UNIT_NANOSECONDS, &values[0].type));
    assert_ok(profile_add_value_type(profile, VALUE_CPU_SAMPLES, UNIT_COUNT, &values[1].type));

    uint32_t stacks[FUNCTIONS], frame;
    double ends[FUNCTIONS], length = 0, machine = 1 + 0.05 * wobble();
    for (int i = 0; i < FUNCTIONS; i++) {
        char name[16];
        snprintf(name, sizeof(name), "f%d", i);
        assert_ok(profile_add_named_frame(profile, name, FRAME_NATIVE, &frame));
        assert_ok(profile_add_stack(profile, 0, frame, &stacks[i]));
        double share = i < 3 ? 0.28 : 0.05 / (i - 1.5);
        ends[i] = length += share * machine * (1 + 0.015 * wobble()) * (i ? 1 : slowdown);
    }
    double position = length * (wobble() + 1) / 2;
    for (int i = 0; i < experiment.samples * length; i++) {
        /* The speed flutters from one sample to the next. */
        double step = (1 + 0.1 * wobble()) * experiment.rounds / experiment.samples;
        position += experiment.rounds ? step : length * (wobble() + 1) / 2;
        position = fmod(position, length);
        int function = 0;
        while (ends[function] <= position)
            function++;
        struct sample sample = {i, stacks[function], .value_count = 2, .values = values};
        assert_ok(query_sink(query)->take(query_sink(query), &sample));
    }
    assert_ok(query_finish(query, false));
}

static struct outcome run(struct experiment experiment)
{
    struct outcome outcome = {0};
    seed = 0x5eed;
    for (int trial = 0; trial < experiment.trials; trial++) {
        CLEANUP(query_deinit) struct query before = {0}, after = {0};
        simulate(experiment, 1, &before);
        simulate(experiment, experiment.slowdown, &after);
        CLEANUP(diff_deinit) struct diff diff = {0};
        struct diff_options options = {false, DIFF_DEFAULT_DRIFT, DIFF_DEFAULT_TOLERANCE};
        assert_ok(diff_compare((struct diff_input[]){{&before}, {&after}}, options, &diff));
        bool found = experiment.slowdown > 1 && diff.significant_count &&
                     !strcmp(diff_name(&diff, diff.functions.items[0].name), "f0") &&
                     !strcmp(function_change_status(diff.functions.items), "grew");
        outcome.found += found;
        outcome.false_alarms += diff.significant_count > found;
    }
    print_message("%d samples, %d rounds, x%g: %d found, %d false alarms in %d\n",
                  experiment.samples, experiment.rounds, experiment.slowdown, outcome.found,
                  outcome.false_alarms, experiment.trials);
    return outcome;
}

static void an_unchanged_program_rarely_raises_an_alarm(void **state)
{
    static const struct experiment experiments[] = {
        {60, 200, 0, 1},  {600, 200, 0, 1}, {4000, 60, 0, 1},
        {600, 200, 7, 1}, {4000, 40, 1, 1}, {4000, 40, 317, 1},
    };
    for (size_t i = 0; i < ARRAY_SIZE(experiments); i++)
        assert_in_range(run(experiments[i]).false_alarms, 0, experiments[i].trials * 5 / 100);
}

static void ten_percent_is_found_in_four_seconds_of_long_calls(void **state)
{
    for (int rounds = 1; rounds <= 100; rounds *= 10) {
        struct outcome outcome = run((struct experiment){4000, 50, rounds, 1.1});
        assert_in_range(outcome.found, rounds == 1 ? 43 : 47, 50);
        assert_in_range(outcome.false_alarms, 0, 2);
    }
}

static void short_calls_need_more_samples_or_a_greater_change(void **state)
{
    assert_in_range(run((struct experiment){30000, 20, 0, 1.1}).found, 18, 20);
    assert_in_range(run((struct experiment){4000, 50, 0, 1.25}).found, 46, 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unchanged_program_rarely_raises_an_alarm),
        cmocka_unit_test(ten_percent_is_found_in_four_seconds_of_long_calls),
        cmocka_unit_test(short_calls_need_more_samples_or_a_greater_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
