#include <dirent.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "codec/json_writer.h"
#include "unit.h"

static void write_file(const char *path, const char *text)
{
    CLEANUP(output_deinit) struct output out = {0};
    assert_ok(output_open(&out, path));
    output_string(&out, text);
    assert_ok(output_finish(&out));
}

/* zlib reads plain files too. */
static void assert_holds(const char *path, const char *expected, bool packed)
{
    size_t size = strlen(expected);
    AUTO_FREE char *found = calloc(1, size + 2);
    gzFile file = gzopen(path, "rb");
    assert_int_equal(gzread(file, found, size + 1), size);
    assert_int_equal(gzdirect(file), !packed);
    assert_int_equal(gzclose(file), Z_OK);
    assert_string_equal(found, expected);
}

static int count_drafts(void)
{
    int count = 0;
    DIR *folder = opendir(".");
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        count += !strncmp(entry->d_name, ".stackheat-", 11);
    if (folder)
        closedir(folder);
    return count;
}

static void a_failed_write_keeps_the_old_file(void **state)
{
    write_file("kept", "old");
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max});
    struct output out = {0};
    assert_ok(output_open(&out, "kept"));
    for (int i = 0; i < 100000; i++)
        output_integer(&out, i);
    struct error *error = output_finish(&out);
    setrlimit(RLIMIT_FSIZE, &limit);

    assert_true(output_failed(&out));
    assert_string_equal(error ? error->message : "", "cannot write to kept: File too large");
    error_free(error);
    assert_int_equal(count_drafts(), 1);
    output_deinit(&out);
    assert_int_equal(count_drafts(), 0);
    assert_holds("kept", "old", false);
}

static void a_file_keeps_its_mode_and_a_link_its_target(void **state)
{
    write_file("target", "first");
    chmod("target", 0640);
    write_file("target", "second");
    assert_int_equal(symlink("target", "link"), 0);
    write_file("link", "third");
    struct stat status;
    assert_true(!lstat("target", &status) && (status.st_mode & 0777) == 0640);
    assert_holds("target", "third", false);
}

static void gzip_spans_many_chunks(void **state)
{
    CLEANUP(output_deinit) struct output packed = {0};
    CLEANUP(output_deinit) struct output memory = {0};
    assert_ok(output_open(&packed, "packed.gz"));
    assert_ok(output_use_gzip(&packed));
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        int64_t value = (int64_t)next_random(&seed);
        output_integer(&packed, value);
        output_printf(&memory, "%lld", (long long)value);
    }
    assert_ok(output_finish(&packed));
    assert_holds("packed.gz", buffer_string(&memory.pending), true);
}

static void json_takes_any_bytes_and_numbers(void **state)
{
    CLEANUP(output_deinit) struct output out = {0};
    struct json_writer json = {&out};
    json_begin_object(&json, NULL);
    json_put_text(&json, "a\"", "</script>\0\x1b\\\xc3\xa9\xc3", 15);
    json_begin_array(&json, "b");
    json_put_number(&json, NULL, 9007199254740992.0);
    json_put_number(&json, NULL, 0.1 + 0.2);
    json_put_number(&json, NULL, NAN);
    json_put_integer(&json, NULL, INT64_MIN);
    json_end_array(&json);
    json_put_bool(&json, "c", true);
    json_end_object(&json);
    assert_string_equal(buffer_string(&out.pending),
                        "{\"a\\\"\":\"\\u003c/script>\\u0000\\u001b\\\\\xc3\xa9\xef\xbf\xbd\","
                        "\"b\":[9007199254740992,0.3,null,-9223372036854775808],\"c\":true}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_write_keeps_the_old_file),
        cmocka_unit_test(a_file_keeps_its_mode_and_a_link_its_target),
        cmocka_unit_test(gzip_spans_many_chunks),
        cmocka_unit_test(json_takes_any_bytes_and_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
