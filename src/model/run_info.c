#include "model/run_info.h"

#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

static void fact_list_deinit(fact_list *facts)
{
    VEC_FOREACH (fact, facts) {
        free(fact->key);
        free(fact->value);
    }
    vec_deinit(facts);
}

void run_info_deinit(struct run_info *run)
{
    fact_list_deinit(&run->facts);
    fact_list_deinit(&run->attachments);
    VEC_FOREACH (warning, &run->warnings)
        free(*warning);
    vec_deinit(&run->warnings);
    *run = (struct run_info){0};
}

static struct fact *find_fact(const fact_list *facts, const char *key)
{
    VEC_FOREACH (fact, facts) {
        if (!strcmp(fact->key, key))
            return fact;
    }
    return NULL;
}

static struct error *set_fact(fact_list *facts, const char *key, const char *value)
{
    AUTO_FREE char *value_copy = strdup(value);
    TRY_ALLOC(value_copy);
    struct fact *fact = find_fact(facts, key);
    if (fact) {
        free(fact->value);
        fact->value = STEAL(value_copy);
        return NULL;
    }
    AUTO_FREE char *key_copy = strdup(key);
    TRY_ALLOC(key_copy && vec_push(facts, (struct fact){key_copy, value_copy}));
    key_copy = value_copy = NULL;
    return NULL;
}

struct error *run_info_set_fact(struct run_info *run, const char *key, const char *value)
{
    return set_fact(&run->facts, key, value);
}

const char *run_info_fact(const struct run_info *run, const char *key)
{
    const struct fact *fact = find_fact(&run->facts, key);
    return fact ? fact->value : NULL;
}

struct error *run_info_attach(struct run_info *run, const char *key, const char *value)
{
    return set_fact(&run->attachments, key, value);
}

const char *run_info_attachment(const struct run_info *run, const char *key)
{
    const struct fact *fact = find_fact(&run->attachments, key);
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
