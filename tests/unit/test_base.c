#include "unit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"

static void map_agrees_with_an_array(void **state)
{
    CLEANUP(map_deinit) struct map map = {0};
    uint32_t truth[512];
    memset(truth, 0xff, sizeof(truth));
    uint64_t seed = 1;
    for (uint32_t step = 0; step < 100000; step++) {
        uint64_t key = next_random(&seed) % ARRAY_SIZE(truth);
        assert_int_equal(map_get(&map, key << 32), truth[key]);
        if (next_random(&seed) % 2) {
            assert_true(map_put(&map, key << 32, step));
            truth[key] = step;
        } else {
            map_remove(&map, key << 32);
            truth[key] = MAP_ABSENT;
        }
    }
}

static void interned_ids_are_dense_and_stable(void **state)
{
    CLEANUP(intern_table_deinit) struct intern_table table = {0};
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 5000; i++) {
            char text[16];
            uint32_t id;
            assert_ok(intern(&table, text, snprintf(text, sizeof(text), "%u", i), &id));
            assert_int_equal(id, i);
            assert_string_equal(intern_get(&table, id), text);
        }
    }
    assert_int_equal(intern_find(&table, "5000", 4), INTERN_ABSENT);
}

static void cursor_stops_at_the_end(void **state)
{
    struct cursor cursor = cursor_over("\xe5\x8e\x26\xc0\xbb\x78\x01", 7);
    assert_int_equal(cursor_varint(&cursor), 624485);
    assert_int_equal(cursor_sleb128(&cursor), -123456);
    assert_false(cursor.failed);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_true(cursor.failed);
}

static void durations_parse(void **state)
{
    int64_t ns;
    assert_true(parse_duration("2.5s", &ns) && ns == 2500000000);
    assert_true(parse_duration("1h30m", &ns) && ns == 5400 * NS_PER_SECOND);
    assert_true(parse_duration("3", &ns) && ns == 3 * NS_PER_SECOND);
    const char *bad[] = {"", "s", "-1s", "1x", "1e3", "1m30", "inf", "9999999999d"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(parse_duration(bad[i], &ns));
}

static void text_becomes_printable(void **state)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    const char text[] = "a\033[2J\xc3\xa9\xc2\x9b\xed\xa0\x80z\xc3";
    buffer_append_printable(&out, text, strlen(text));
#define BAD UTF8_REPLACEMENT
    assert_string_equal(buffer_string(&out), "a\\x1b[2J\xc3\xa9\\x9b" BAD BAD BAD "z" BAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(interned_ids_are_dense_and_stable),
        cmocka_unit_test(cursor_stops_at_the_end),
        cmocka_unit_test(durations_parse),
        cmocka_unit_test(text_becomes_printable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
