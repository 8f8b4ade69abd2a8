/* What the command line cannot show of the metrics: what they ask to have counted. */
#include <math.h>

#include "base/macros.h"
#include "metric/evaluator.h"
#include "metric/needs.h"
#include "unit.h"

static bool is_present(void *context, const char *name)
{
    return !strstr(name, "absent");
}

/* `expected` is the counters of the last definition, each with a space after it. */
static void assert_needs(const char *expected, const char *helper, const char *definition)
{
    CLEANUP(metric_set_deinit) struct metric_set set = {0};
    assert_ok(constants_set(&set.constants, "THREADS_PER_CORE", 2, CONSTANT_FROM_MACHINE));
    assert_ok(metric_set_define(&set, helper ?: "unused=[never]"));
    assert_ok(metric_set_define(&set, definition));
    assert_ok(metric_set_link(&set));

    uint32_t id = metric_find(&set, "m");
    CLEANUP(metric_need_list_deinit) metric_need_list needs = {0};
    assert_ok(
        metric_needs(&set, &(metric_ids){&id, 1}, (struct counter_probe){is_present}, &needs));
    CLEANUP(buffer_deinit) struct buffer names = {0};
    VEC_FOREACH (name, &needs.items[0].counters)
        buffer_printf(&names, "%s ", *name);
    if (needs.items[0].outlook.state == VALUE_MISSING)
        value_explain(needs.items[0].outlook, &names);
    assert_string_equal(buffer_string(&names), expected);
}

static void test_needs(void **state)
{
    assert_needs("a b ", NULL, "m=[a] / ([a] + b) / duration_time");
    assert_needs("c a b ", "ratio=a/b", "m=ratio * c * ratio");
    assert_needs("cpu/x.y,cmask=1/ ", NULL, "m=cpu@x.y\\,cmask\\=1@");
    assert_needs("no counter absent", NULL, "m=a / absent");
    assert_needs("no constant slots: give --const 'slots=NUMBER'", NULL, "m=a / #slots");
}

static void test_needs_leave_out_dead_branches(void **state)
{
    assert_needs("a ", NULL, "m=a if #smt_on else b");
    assert_needs("b ", NULL, "m=absent if has_event(absent) else b");
    assert_needs("a c b ", NULL, "m=a if c > 0 else b");
    assert_needs("b ", NULL, "m=first(a + absent, b, c)");
    assert_needs("", NULL, "m=!#smt_on & a");
}

static double evaluate(const char *definition, const struct counter_column *columns,
                       const double *counts, size_t count)
{
    CLEANUP(metric_set_deinit) struct metric_set set = {0};
    assert_ok(metric_set_define(&set, definition));
    assert_ok(metric_set_link(&set));
    uint32_t id = 0;
    AUTO(evaluator_destroy) struct evaluator *evaluator = NULL;
    assert_ok(evaluator_create(&set, &(metric_ids){&id, 1}, columns, count, &evaluator));
    evaluator_run(evaluator, counts, 1);
    return evaluator_value(evaluator, id).number;
}

static void test_a_ratio_comes_from_one_group(void **state)
{
    const struct counter_column columns[] = {
        {"instructions", 1}, {"cycles", 1}, {"instructions", 2}, {"misses", 2}, {"bytes", 3},
    };
    const double counts[] = {1000, 500, 800, 8, 4000};
    size_t count = ARRAY_SIZE(counts);
    assert_true(evaluate("m=instructions/cycles", columns, counts, count) == 2);
    assert_true(evaluate("m=instructions/misses", columns, counts, count) == 100);
    assert_true(evaluate("m=bytes/instructions", columns, counts, count) == 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_needs),
        cmocka_unit_test(test_needs_leave_out_dead_branches),
        cmocka_unit_test(test_a_ratio_comes_from_one_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
