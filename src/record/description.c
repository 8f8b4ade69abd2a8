#include "record/description.h"

#include <inttypes.h>
#include <sys/utsname.h>

enum {
    MAX_COMMAND_BYTES = 4096
};

/* As one would type it to a shell. */
static void append_word(struct buffer *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    if (*word && !word[strspn(word, plain)]) {
        buffer_append_string(text, word);
        return;
    }
    buffer_append_byte(text, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_string(text, "'\\'");
        buffer_append_byte(text, *word);
    }
    buffer_append_byte(text, '\'');
}

static void append_target(char *const *command, const id_list *pids, struct buffer *ret)
{
    for (size_t i = 0; command && command[i]; i++) {
        buffer_append_string(ret, i ? " " : "");
        append_word(ret, command[i]);
    }
    for (size_t i = 0; !command && i < pids->count; i++) {
        struct proc_status status = {0};
        proc_read_status(pids->items[i], &status);
        buffer_printf(ret, "%s%s (pid %u)", i ? ", " : "", status.name, pids->items[i]);
    }
    if (ret->size > MAX_COMMAND_BYTES) {
        ret->size = MAX_COMMAND_BYTES;
        buffer_append_string(ret, "...");
    }
}

struct error *describe_target(char *const *command, const id_list *pids, struct run_info *ret)
{
    CLEANUP(buffer_deinit) struct buffer target = {0};
    append_target(command, pids, &target);
    TRY(buffer_check(&target));
    return run_info_set_fact(ret, FACT_COMMAND, buffer_string(&target));
}

struct error *describe_recording(char *const *command, const id_list *pids,
                                 const struct engine *engine,
                                 const struct engine_settings *settings, struct run_info *ret)
{
    char target[PATH_MAX] = "all processes";
    if (settings->target == TARGET_CGROUP)
        snprintf(target, sizeof(target), "cgroup %s", settings->cgroup->members);
    TRY(target_is_tasks(settings->target) ? describe_target(command, pids, ret)
                                          : run_info_set_fact(ret, FACT_COMMAND, target));
    TRY(run_info_set_fact(ret, FACT_ENGINE, engine->kind->name));
    char rate[24];
    snprintf(rate, sizeof(rate), "%" PRIu64, settings->frequency);
    if (!settings->period)
        TRY(run_info_set_fact(ret, FACT_REQUESTED_HZ, rate));
    struct utsname system = {0};
    uname(&system);
    TRY(run_info_set_fact(ret, FACT_HOST, system.nodename));
    TRY(run_info_set_fact(ret, FACT_KERNEL, system.release));
    return run_info_set_fact(ret, FACT_VERSION, STACKHEAT_VERSION);
}
