#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "import/rocprof_input.h"
#include "unit.h"

#define INPUT CLEANUP(rocprof_input_deinit) struct rocprof_input

static struct error *read_text(const char *text, struct rocprof_input *ret)
{
    FILE *file = fopen("input.txt", "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    return rocprof_input_read(ret, "input.txt");
}

static void assert_passes(const struct rocprof_input *input, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VEC_FOREACH (pass, &input->passes) {
        VEC_FOREACH (name, pass)
            buffer_printf(&text, "<%s>", *name);
        buffer_append_byte(&text, '|');
    }
    assert_string_equal(buffer_string(&text), expected);
}

static void spellings_of_one_file_read_alike(void **state)
{
    static const char *const files[] = {
        "pmc: A B\npmc: TCC_HIT[0]\nrange: 3:9\nkernel: gemm fill\ngpu: 0 2\n",
        "# one\npmc : A, B,A # two\n\n pmc:\tTCC_HIT[0]\nrange : 3 : 9\ngpu:0,2\nkernel: gemm,fill",
        "\xef\xbb\xbfRange: 3:9\r\nPMC: A;B\r\npmc:\r\npmc: TCC_HIT[0]\r\nkernel: gemm\r\n"
        "kernel: \"fill\"\r\ngpu: 0\r\ngpu: 2\r\n",
        "pmc:\u00a0A\u00a0B\rpmc: TCC_HIT[0]\rrange: 3:9\rkernel: \u201cgemm\u201d fill\rgpu: 0 "
        "2\r",
    };
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        INPUT input = {0};
        assert_ok(read_text(files[i], &input));
        assert_passes(&input, "<A><B>|<TCC_HIT[0]>|");
        assert_int_equal(input.notes.warnings.count, 0);
        assert_true(rocprof_input_selects(&input, 3, "sgemm_nt", 0));
        assert_true(rocprof_input_selects(&input, 8, "fill", 2));
        assert_false(rocprof_input_selects(&input, 2, "fill", 0));
        assert_false(rocprof_input_selects(&input, 9, "fill", 0));
        assert_false(rocprof_input_selects(&input, 3, "Fill", 0));
        assert_false(rocprof_input_selects(&input, 3, "fill", 1));
    }
}

static void ranges_may_be_open_or_single(void **state)
{
    static const struct {
        const char *file, *selected;
    } cases[] = {
        {"range: 3", "...x.."}, {"range: 3:", "...xxx"}, {"range: :2", "xx...."},
        {"range: 0", "x....."}, {"range:", "xxxxxx"},    {"pmc: A", "xxxxxx"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        INPUT input = {0};
        assert_ok(read_text(cases[i].file, &input));
        for (size_t index = 0; cases[i].selected[index]; index++)
            assert_int_equal(rocprof_input_selects(&input, index, "k", 0),
                             cases[i].selected[index] == 'x');
    }
}

static void mistakes_are_named_with_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"pmc: A\n\npcm: B\n", "input.txt:3: a line begins with pmc:"},
        {"Wavefronts\n", "not 'Wavefronts'"},
        {"range: 3-9\n", "input.txt:1: range: takes 3:9, 3: or 3, not '3-9'"},
        {"range: 1:2:3\n", "not '1:2:3'"},
        {"range: 4:4\n", "holds no launch"},
        {"gpu: 0 all\n", "not 'all'"},
        {"<metric name=A></metric>\n", "give the text form"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        INPUT input = {0};
        struct error *error = read_text(cases[i][0], &input);
        if (!error || !strstr(error->message, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], error ? error->message : "no error");
        error_free(error);
    }
}

static void what_is_left_out_is_a_warning(void **state)
{
    INPUT input = {0};
    assert_ok(read_text("hsa: hsa_queue_create\n", &input));
    assert_int_equal(input.notes.warnings.count, 2);
    assert_non_null(strstr(input.notes.warnings.items[0], "hsa: lines are left out"));
    assert_non_null(strstr(input.notes.warnings.items[1], "names no counter"));
}

static void a_list_keeps_the_commas_of_a_perf_event(void **state)
{
    INPUT input = {0};
    assert_ok(rocprof_input_parse_list(&input, "page-faults,cpu/event=0xc0,umask=1/u, cycles:k"));
    assert_passes(&input, "<page-faults><cpu/event=0xc0,umask=1/u><cycles:k>|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_file_read_alike),
        cmocka_unit_test(ranges_may_be_open_or_single),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(what_is_left_out_is_a_warning),
        cmocka_unit_test(a_list_keeps_the_commas_of_a_perf_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
