#include "record/choice.h"

#include "base/text.h"
#include "record/advice.h"

static struct error *create(const struct engine_kind *kind, const struct engine_settings *settings,
                            struct engine **ret)
{
    struct error *error = kind->create(settings, ret);
    return error ? error_wrap(error, "the %s engine cannot run", kind->name) : NULL;
}

static struct error *create_timer(const char *program, enum obstacle obstacle,
                                  const struct engine_settings *settings, struct engine **ret)
{
    if (!program || settings->events)
        return error_new("the timer engine cannot %s. Leave out --engine",
                         program ? "sample on an event" : "attach to a running process");
    if (obstacle && obstacle != OBSTACLE_GO)
        return error_new("the timer engine cannot sample %s, which %s. Leave out --engine",
                         path_base(program), obstacle_text(obstacle));
    return create(&timer_engine, settings, ret);
}

/* Unprivileged, perf is blind to time in the kernel and the timer is not. */
static struct error *create_best(enum obstacle obstacle, struct engine_settings *settings,
                                 struct engine **ret)
{
    settings->perf_adopts = !settings->perf.refusal;
    bool perf_first = settings->perf.kernel || (obstacle && !settings->perf.refusal);
    struct error *first = create(perf_first ? &perf_engine : &timer_engine, settings, ret);
    if (!first)
        return NULL;
    settings->perf_adopts = false;
    struct error *second = create(perf_first ? &timer_engine : &perf_engine, settings, ret);
    if (second)
        second = error_wrap(second, "%s; and", first->message);
    error_free(first);
    return second;
}

struct error *engine_choose(const char *name, const char *program, struct engine_settings *settings,
                            struct engine **ret, enum obstacle *ret_obstacle)
{
    settings->perf = perf_probe();
    enum obstacle obstacle = program ? program_obstacle(program) : OBSTACLE_NONE;
    bool automatic = !strcmp(name, "auto");
    if (!strcmp(name, timer_engine.name))
        TRY(create_timer(program, obstacle, settings, ret));
    else if (automatic && !program && settings->follows_threads && settings->perf.refusal)
        TRY(create(&proc_engine, settings, ret));
    else if (!strcmp(name, perf_engine.name) || (automatic && (!program || settings->events)))
        TRY(create(&perf_engine, settings, ret));
    else if (automatic)
        TRY(create_best(obstacle, settings, ret));
    else if (!strcmp(name, "bpf"))
        return error_new("this build has no bpf engine. Leave out --engine");
    else
        return error_usage("--engine takes auto, timer or perf, not '%s'", name);

    /* The kernel takes an unprivileged user's events off a program that gains privileges. */
    bool hindered =
        (*ret)->kind == &timer_engine ? obstacle != OBSTACLE_GO : obstacle == OBSTACLE_PRIVILEGED;
    *ret_obstacle = hindered ? obstacle : OBSTACLE_NONE;
    return NULL;
}
