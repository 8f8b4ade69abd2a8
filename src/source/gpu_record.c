#include "source/gpu_record.h"

#include "source/capture.h"

struct error *gpu_record_deliver(enum record_kind kind, struct cursor bytes, struct event *event,
                                 struct event_sink *sink)
{
    if (kind == RECORD_GPU_STACK)
        capture_read(&bytes, event);
    else
        cursor_bytes(&bytes, sizeof(struct record_header));
    if (bytes.failed)
        return NULL;
    event->kind = EVENT_GPU;
    event->payload = bytes;
    struct raw_gpu_call call;
    cursor_copy(&bytes, sizeof(call), &call);
    if (call.type == RAW_GPU_CALL || call.type == RAW_GPU_LAUNCH)
        copy_name(event->name, call.thread_name);
    return sink->take(sink, event);
}
