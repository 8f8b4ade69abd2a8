#include "export/trace.h"

#include "base/clock.h"
#include "base/macros.h"
#include "codec/chrome_schema.h"

void trace_deinit(struct trace *trace)
{
    map_deinit(&trace->pids);
    map_deinit(&trace->tids);
    map_deinit(&trace->taken_pids);
    map_deinit(&trace->taken_tids);
    map_deinit(&trace->last_threads);
    map_deinit(&trace->last_processes);
}

void trace_begin_event(struct trace *trace, struct trace_row row, const char *phase,
                       const char *category, const char *name)
{
    struct json_writer *json = &trace->json;
    output_string(json->output, json->follows_value ? ",\n" : "\n");
    json->follows_value = false;
    json_begin_object(json, NULL);
    json_put_string(json, "ph", phase);
    json_put_integer(json, "pid", row.pid);
    json_put_integer(json, "tid", row.tid);
    json_put_string(json, "cat", category);
    json_put_string(json, "name", name);
}

void trace_put_time(struct trace *trace, const char *key, int64_t ns)
{
    struct output *out = trace->json.output;
    int64_t fraction = llabs(ns % NS_PER_US);
    json_begin_value(&trace->json, key);
    output_string(out, ns < 0 ? "-" : "");
    output_integer(out, llabs(ns / NS_PER_US));
    char digits[] = {'.', '0' + fraction / 100, '0' + fraction / 10 % 10, '0' + fraction % 10};
    output_write(out, digits, fraction ? sizeof(digits) : 0);
}

void trace_begin_metadata(struct trace *trace, struct trace_row row, const char *name)
{
    trace_begin_event(trace, row, "M", "__metadata", name);
    json_put_integer(&trace->json, "ts", 0);
    json_begin_object(&trace->json, "args");
}

void trace_end_event_with_args(struct trace *trace)
{
    json_end_object(&trace->json);
    json_end_object(&trace->json);
}

static void write_name(struct trace *trace, struct trace_row row, const char *event,
                       const char *name)
{
    if (!*name)
        return;
    trace_begin_metadata(trace, row, event);
    json_put_string(&trace->json, "name", name);
    trace_end_event_with_args(trace);
}

/* After an exec or a change of name, one id would otherwise stand for two rows. */
static struct error *claim_id(struct map *taken, uint32_t wanted, uint32_t *ret)
{
    *ret = wanted;
    for (uint32_t next = taken->count; !*ret || map_get(taken, *ret) != MAP_ABSENT; next++)
        *ret = CHROME_FIRST_MADE_UP_ID + next;
    TRY_ALLOC(map_put(taken, *ret, 0));
    return NULL;
}

/* A true id goes to the last to have it: before an exec or a change of name, little has happened.
 */
static struct error *find_last_holders(struct trace *trace)
{
    const struct profile *profile = &trace->query->profile;
    for (uint32_t id = 0; id < intern_count(&profile->threads); id++) {
        const struct thread *thread = profile_thread(profile, id);
        uint32_t pid = profile_process(profile, thread->process)->pid;
        uint32_t known = map_get(&trace->last_processes, pid);
        TRY_ALLOC(map_put(&trace->last_threads, thread->tid, id) &&
                  map_put(&trace->last_processes, pid,
                          known == MAP_ABSENT ? thread->process : MAX(known, thread->process)));
    }
    return NULL;
}

struct error *trace_thread_row(struct trace *trace, uint32_t id, struct trace_row *ret)
{
    const struct profile *profile = &trace->query->profile;
    const struct thread *thread = profile_thread(profile, id);
    const struct process *process = profile_process(profile, thread->process);
    *ret = (struct trace_row){map_get(&trace->pids, thread->process), map_get(&trace->tids, id)};
    if (ret->tid != MAP_ABSENT)
        return NULL;
    if (!trace->last_threads.count)
        TRY(find_last_holders(trace));
    bool is_last = map_get(&trace->last_threads, thread->tid) == id;
    TRY(claim_id(&trace->taken_tids, is_last ? MIN(thread->tid, INT32_MAX) : 0, &ret->tid));
    TRY_ALLOC(map_put(&trace->tids, id, ret->tid));
    if (ret->pid == MAP_ABSENT) {
        is_last = map_get(&trace->last_processes, process->pid) == thread->process;
        TRY(claim_id(&trace->taken_pids, is_last ? MIN(process->pid, INT32_MAX) : 0, &ret->pid));
        TRY_ALLOC(map_put(&trace->pids, thread->process, ret->pid));
        write_name(trace, *ret, "process_name", profile_string(profile, process->name));
    }
    write_name(trace, *ret, "thread_name", profile_string(profile, thread->name));
    return NULL;
}

struct error *trace_add_process(struct trace *trace, const char *name, uint32_t *ret_pid)
{
    TRY(claim_id(&trace->taken_pids, 0, ret_pid));
    write_name(trace, (struct trace_row){*ret_pid}, "process_name", name);
    return NULL;
}

struct error *trace_add_row(struct trace *trace, uint32_t pid, const char *name,
                            struct trace_row *ret)
{
    ret->pid = pid;
    TRY(claim_id(&trace->taken_tids, 0, &ret->tid));
    write_name(trace, *ret, "thread_name", name);
    return NULL;
}
