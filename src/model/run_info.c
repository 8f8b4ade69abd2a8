#include "model/run_info.h"

#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

void run_info_deinit(struct run_info *run)
{
    VEC_FOREACH (fact, &run->facts) {
        free(fact->key);
        free(fact->value);
    }
    VEC_FOREACH (warning, &run->warnings)
        free(*warning);
    vec_deinit(&run->facts);
    vec_deinit(&run->warnings);
    *run = (struct run_info){0};
}

static struct fact *find_fact(const struct run_info *run, const char *key)
{
    VEC_FOREACH (fact, &run->facts) {
        if (!strcmp(fact->key, key))
            return fact;
    }
    return NULL;
}

struct error *run_info_set_fact(struct run_info *run, const char *key, const char *value)
{
    AUTO_FREE char *value_copy = strdup(value);
    TRY_ALLOC(value_copy);
    struct fact *fact = find_fact(run, key);
    if (fact) {
        free(fact->value);
        fact->value = STEAL(value_copy);
        return NULL;
    }
    AUTO_FREE char *key_copy = strdup(key);
    TRY_ALLOC(key_copy && vec_push(&run->facts, (struct fact){key_copy, value_copy}));
    key_copy = value_copy = NULL;
    return NULL;
}

const char *run_info_fact(const struct run_info *run, const char *key)
{
    const struct fact *fact = find_fact(run, key);
    return fact ? fact->value : NULL;
}

struct error *run_info_warn(struct run_info *run, const char *format, ...)
{
    char *formatted;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    TRY_ALLOC(length >= 0);

    AUTO_FREE char *text = formatted;
    VEC_FOREACH (warning, &run->warnings) {
        if (!strcmp(*warning, text))
            return NULL;
    }
    TRY_ALLOC(vec_push(&run->warnings, text));
    text = NULL;
    return NULL;
}

void run_info_cover(struct run_info *run, int64_t start_ns, int64_t end_ns)
{
    run->start_ns = run->has_time ? MIN(run->start_ns, start_ns) : start_ns;
    run->end_ns = run->has_time ? MAX(run->end_ns, end_ns) : end_ns;
    run->has_time = true;
}
