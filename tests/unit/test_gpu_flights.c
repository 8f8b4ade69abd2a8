/* The table of commands in flight. */
#include "record/gpu/flights.h"
#include "unit.h"

static void add(struct gpu_flights *flights, uint64_t id)
{
    assert_true(gpu_flights_add(flights, &(struct gpu_flight){id, .call_id = (int64_t)id + 7}));
}

static void land(struct gpu_flights *flights, uint64_t id)
{
    struct gpu_flight *found = gpu_flights_find(flights, id);
    assert_non_null(found);
    assert_int_equal(found->call_id, id + 7);
    assert_ptr_equal(gpu_flights_land(flights, id), found);
    assert_null(gpu_flights_land(flights, id));
    gpu_flights_free(flights, found);
}

static void test_one_that_lingers_is_found_and_memory_stays_flat(void **state)
{
    struct gpu_flights flights = {0};
    assert_null(gpu_flights_land(&flights, 1));
    add(&flights, 1);
    for (uint64_t id = 2; id < 3 * (uint64_t)RECENT_FLIGHTS; id++) {
        add(&flights, id);
        assert_null(gpu_flights_find(&flights, id + RECENT_FLIGHTS));
        land(&flights, id);
    }
    land(&flights, 1);
    assert_int_equal(flights.places.count, 2);
    gpu_flights_deinit(&flights);
}

static void test_a_deep_queue_ends_in_any_order(void **state)
{
    const uint64_t count = 4 * (uint64_t)RECENT_FLIGHTS, odd_stride = 12345;
    struct gpu_flights flights = {0};
    for (uint64_t id = 1; id <= count; id++)
        add(&flights, id);
    assert_int_equal(gpu_flights_count(&flights), count);
    for (uint64_t i = 0; i < count; i++)
        land(&flights, 1 + i * odd_stride % count);
    assert_int_equal(gpu_flights_count(&flights), 0);
    gpu_flights_deinit(&flights);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_that_lingers_is_found_and_memory_stays_flat),
        cmocka_unit_test(test_a_deep_queue_ends_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
