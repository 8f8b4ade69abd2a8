#include "base/cleanup.h"
#include "query/sorter.h"
#include "unit.h"

struct row {
    int64_t group, key, check;
};

static void read_all(struct sorter *sorter, uint64_t count, uint64_t sum)
{
    assert_ok(sorter_rewind(sorter));
    struct row last = {INT64_MIN, INT64_MIN};
    for (const struct row *row;; last = *row, count--) {
        assert_ok(sorter_next(sorter, &row));
        if (!row)
            break;
        assert_true(row->group > last.group || (row->group == last.group && row->key >= last.key));
        assert_true(row->check == ~row->key);
        sum -= row->key;
    }
    assert_int_equal(count, 0);
    assert_int_equal(sum, 0);
}

static void rows_come_back_in_order_from_memory_and_from_the_file(void **state)
{
    CLEANUP(sorter_deinit) struct sorter sorter = SORTER_OF(struct row);
    uint64_t seed = 1;
    for (uint64_t count = 0; count < 600000; count = 30 * count + 19) {
        uint64_t sum = 0;
        for (uint64_t i = 0; i < count; i++) {
            int64_t key = (int64_t)next_random(&seed) >> (i % 64);
            assert_ok(sorter_add(&sorter, &(struct row){(int64_t)(i % 5) - 2, key, ~key}));
            sum += key;
        }
        read_all(&sorter, count, sum);
        read_all(&sorter, count, sum);
        assert_int_equal(sorter.runs.count > 2, count > 500000);
        sorter_deinit(&sorter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_in_order_from_memory_and_from_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
