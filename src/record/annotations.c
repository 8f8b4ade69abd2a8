#include "record/annotations.h"

#include <inttypes.h>

#include "base/macros.h"
#include "stackheat/annotate.h"

#define TOO_MANY "[too many]"

struct open_range {
    int64_t start_ns;
    uint32_t name;
};

struct text_label {
    char key[MAX_ANNOTATION_TEXT_BYTES + 1], value[MAX_ANNOTATION_TEXT_BYTES + 1];
};

struct annotated_thread {
    uint32_t pid, tid;
    char name[NAME_BYTES];
    VEC(struct open_range) ranges;
    /* Ranges that are open beyond MAX_RANGE_DEPTH. */
    uint64_t excess;
    VEC(struct text_label) labels;
    /* The scribe's id, if nothing has changed since. */
    uint32_t label_set;
    bool has_changed;
};

static void thread_destroy(struct annotated_thread *thread)
{
    vec_deinit(&thread->ranges);
    vec_deinit(&thread->labels);
    free(thread);
}

void annotations_deinit(struct annotations *annotations)
{
    VEC_FOREACH (thread, &annotations->threads)
        thread_destroy(*thread);
    vec_deinit(&annotations->threads);
    map_deinit(&annotations->by_tid);
    error_free(annotations->error);
}

static struct annotated_thread *find_thread(const struct annotations *annotations, uint32_t tid)
{
    uint32_t index = map_get(&annotations->by_tid, tid);
    return index == MAP_ABSENT ? NULL : annotations->threads.items[index];
}

static struct error *add_thread(struct annotations *annotations, const struct event *event,
                                struct annotated_thread **ret)
{
    AUTO_FREE struct annotated_thread *thread = calloc(1, sizeof(*thread));
    TRY_ALLOC(thread && vec_reserve(&annotations->threads, annotations->threads.count + 1) &&
              map_put(&annotations->by_tid, event->tid, annotations->threads.count));
    thread->pid = event->pid;
    thread->tid = event->tid;
    *ret = annotations->threads.items[annotations->threads.count++] = STEAL(thread);
    return NULL;
}

static struct error *add_text(struct annotations *annotations, const char *text, uint32_t *ret)
{
    if (annotations->is_full && !scribe_has_string(annotations->scribe, text))
        text = TOO_MANY;
    TRY(scribe_string(annotations->scribe, text, ret));
    annotations->is_full |= *ret >= MAX_ANNOTATION_IDS;
    return NULL;
}

static struct error *add_label(struct annotations *annotations, const char *key, uint32_t value,
                               uint32_t *set)
{
    struct label label = {.value = value};
    TRY(add_text(annotations, key, &label.key));
    if (annotations->has_all_sets)
        TRY(scribe_string(annotations->scribe, TOO_MANY, &label.value));
    TRY(scribe_labels(annotations->scribe, *set, label, set));
    annotations->has_all_sets |= *set >= MAX_ANNOTATION_IDS;
    return NULL;
}

static struct error *compose_labels(struct annotations *annotations,
                                    const struct annotated_thread *thread, uint32_t *ret)
{
    *ret = 0;
    if (thread->ranges.count)
        TRY(add_label(annotations, LABEL_RANGE, thread->ranges.items[thread->ranges.count - 1].name,
                      ret));
    VEC_FOREACH (label, &thread->labels) {
        uint32_t value;
        TRY(add_text(annotations, label->value, &value));
        TRY(add_label(annotations, label->key, value, ret));
    }
    return NULL;
}

uint32_t annotations_labels(struct annotations *annotations, uint32_t tid)
{
    struct annotated_thread *thread = find_thread(annotations, tid);
    if (thread && thread->has_changed && !annotations->error) {
        annotations->error = compose_labels(annotations, thread, &thread->label_set);
        thread->has_changed = false;
    }
    return thread && !annotations->error ? thread->label_set : 0;
}

uint32_t annotations_range(const struct annotations *annotations, uint32_t tid)
{
    const struct annotated_thread *thread = find_thread(annotations, tid);
    return thread && thread->ranges.count ? thread->ranges.items[thread->ranges.count - 1].name : 0;
}

static struct error *record(struct annotations *annotations, const struct annotated_thread *thread,
                            enum item_kind kind, struct open_range range, int64_t end_ns)
{
    const struct tracked_process *process = tracker_find(annotations->tracker, thread->pid);
    if (!process || (process->paused && range.start_ns >= process->paused_ns))
        return NULL;
    if (!scribe_has_room(annotations->scribe)) {
        annotations->lost++;
        return NULL;
    }
    struct item item = {kind, range.start_ns, MAX(end_ns - range.start_ns, 0),
                        .range.name = range.name};
    TRY(scribe_thread(annotations->scribe, &process->program, thread->tid, thread->name,
                      &item.thread));
    return scribe_add_item(annotations->scribe, &item);
}

static struct error *pop(struct annotations *annotations, struct annotated_thread *thread,
                         int64_t time_ns)
{
    return record(annotations, thread, ITEM_RANGE, thread->ranges.items[--thread->ranges.count],
                  time_ns);
}

static struct error *end_thread(struct annotations *annotations, struct annotated_thread *thread,
                                int64_t time_ns)
{
    while (thread->ranges.count)
        TRY(pop(annotations, thread, time_ns));
    uint32_t index = map_get(&annotations->by_tid, thread->tid);
    struct annotated_thread *last = annotations->threads.items[--annotations->threads.count];
    annotations->threads.items[index] = last;
    map_replace(&annotations->by_tid, last->tid, index);
    map_remove(&annotations->by_tid, thread->tid);
    thread_destroy(thread);
    return NULL;
}

/* These would be taken for what we say ourselves. */
static bool is_reserved(const char *key)
{
    return !*key || !strcmp(key, LABEL_STATE) || !strcmp(key, LABEL_RANGE) ||
           !strcmp(key, "thread id") || !strcmp(key, "thread name");
}

static struct error *set_label(struct annotations *annotations, struct annotated_thread *thread,
                               const char *key, const char *value)
{
    size_t index = 0, count = thread->labels.count;
    while (index < count && strcmp(thread->labels.items[index].key, key) != 0)
        index++;
    if (!*value) {
        if (index < count)
            thread->labels.items[index] = thread->labels.items[--thread->labels.count];
    } else if (index == MAX_THREAD_LABELS || (index == count && is_reserved(key))) {
        annotations->refused_labels++;
    } else {
        TRY_ALLOC(vec_extend_to(&thread->labels, index + 1));
        memcpy(thread->labels.items[index].key, key, strlen(key) + 1);
        memcpy(thread->labels.items[index].value, value, strlen(value) + 1);
    }
    return NULL;
}

static struct error *take_annotation(struct annotations *annotations, const struct event *event)
{
    const struct annotation *said = event->annotation;
    struct annotated_thread *thread = find_thread(annotations, event->tid);
    if (!thread)
        TRY(add_thread(annotations, event, &thread));
    copy_name(thread->name, event->name);
    thread->has_changed |= said->what != STACKHEAT_ANNOTATION_MARK;
    /* There is no telling which pop belongs to which push, or which labels still hold. */
    if (said->follows_loss)
        thread->ranges.count = thread->excess = thread->labels.count = 0;

    struct open_range range = {event->time_ns};
    switch (said->what) {
    case STACKHEAT_ANNOTATION_PUSH:
        if (thread->ranges.count == MAX_RANGE_DEPTH) {
            annotations->too_deep++;
            thread->excess++;
            return NULL;
        }
        TRY(add_text(annotations, *said->name ? said->name : "[unnamed]", &range.name));
        TRY_ALLOC(vec_push(&thread->ranges, range));
        return NULL;
    case STACKHEAT_ANNOTATION_POP:
        if (thread->ranges.count && !thread->excess)
            return pop(annotations, thread, event->time_ns);
        annotations->stray_pops += !thread->excess;
        thread->excess -= thread->excess > 0;
        return NULL;
    case STACKHEAT_ANNOTATION_MARK:
        TRY(add_text(annotations, *said->name ? said->name : "[unnamed]", &range.name));
        return record(annotations, thread, ITEM_MARK, range, event->time_ns);
    case STACKHEAT_ANNOTATION_LABEL:
        return set_label(annotations, thread, said->name, said->value);
    case ANNOTATION_THREAD_END:
        annotations->unended += thread->ranges.count;
        return end_thread(annotations, thread, event->time_ns);
    default:
        return NULL;
    }
}

struct error *annotations_take(struct annotations *annotations, const struct event *event)
{
    if (event->kind == EVENT_ANNOTATION)
        return take_annotation(annotations, event);
    bool ends_all = event->kind == EVENT_EXEC || event->kind == EVENT_REAPED;
    struct annotated_thread *thread = event->kind == EVENT_THREAD_EXIT || event->kind == EVENT_FORK
                                          ? find_thread(annotations, event->tid)
                                          : NULL;
    if (thread)
        return end_thread(annotations, thread, event->time_ns);
    for (size_t i = ends_all ? annotations->threads.count : 0; i-- > 0;) {
        if (annotations->threads.items[i]->pid == event->pid)
            TRY(end_thread(annotations, annotations->threads.items[i], event->time_ns));
    }
    return NULL;
}

struct error *annotations_finish(struct annotations *annotations, int64_t end_ns, uint64_t lost)
{
    struct scribe *scribe = annotations->scribe;
    TRY(STEAL(annotations->error));
    while (annotations->threads.count)
        TRY(end_thread(annotations, annotations->threads.items[0], end_ns));
    if ((lost += annotations->lost))
        TRY(scribe_warn(scribe,
                        "%" PRIu64 " annotations were lost, with the ranges and labels around "
                        "them: they came faster than they could be taken in",
                        lost));
    else if (annotations->stray_pops)
        TRY(scribe_warn(scribe,
                        "%" PRIu64 " ranges were ended that never began: stackheat_range_pop() "
                        "must be called on the thread of its stackheat_range_push()",
                        annotations->stray_pops));
    if (annotations->unended)
        TRY(scribe_warn(scribe, "%" PRIu64 " ranges were never ended; they end with their threads",
                        annotations->unended));
    if (annotations->too_deep)
        TRY(scribe_warn(scribe, "%" PRIu64 " ranges are left out: they are nested over %d deep",
                        annotations->too_deep, MAX_RANGE_DEPTH));
    if (annotations->refused_labels)
        TRY(scribe_warn(scribe,
                        "%" PRIu64 " labels are left out: a thread may have %d, and no key may be "
                        "empty, state, range, thread id or thread name",
                        annotations->refused_labels, MAX_THREAD_LABELS));
    if (!annotations->is_full && !annotations->has_all_sets)
        return NULL;
    return scribe_warn(scribe,
                       "the recording has %d distinct names or sets of labels; later ones are "
                       "called " TOO_MANY,
                       MAX_ANNOTATION_IDS);
}
