#include "source/attach.h"

#include "base/macros.h"
#include "os/proc.h"

struct error *attach_announce_thread(uint32_t pid, uint32_t tid, int64_t time_ns,
                                     struct event_sink *sink)
{
    struct proc_status status;
    if (!proc_read_status(tid, &status))
        return NULL;
    struct event event = {EVENT_THREAD_NAME, time_ns, pid, tid};
    copy_name(event.name, status.name);
    return sink->take(sink, &event);
}

struct error *attach_announce_mappings(uint32_t pid, int64_t time_ns, struct event_sink *sink)
{
    CLEANUP(proc_maps_deinit) struct proc_maps maps = {0};
    error_free(proc_read_maps(pid, &maps));
    struct event event = {EVENT_MAP, time_ns, pid, pid};
    VEC_FOREACH (mapping, &maps.mappings) {
        event.file = (struct mapped_file){mapping->start, mapping->end, mapping->offset,
                                          mapping->path, mapping->inode};
        if (mapping->executable)
            TRY(sink->take(sink, &event));
    }
    return NULL;
}

struct error *attach_announce_stranger(const struct tracker *tracker, const struct event *first,
                                       struct event_sink *sink)
{
    uint32_t pid = first->pid;
    if (tracker_find(tracker, pid))
        return NULL;
    struct proc_status status = {.parent_pid = first->parent_pid};
    if (!proc_read_status(pid, &status))
        copy_name(status.name, pid ? first->name : IDLE_NAME);
    struct event event = {EVENT_ATTACH, first->time_ns, pid, pid, status.parent_pid};
    copy_name(event.name, status.name);
    event.amount = MAX(process_cpu_ns(pid), 0);
    TRY(sink->take(sink, &event));
    return attach_announce_mappings(pid, first->time_ns, sink);
}
