#include "annotate.h"

#include "capture.h"
#include "records.h"
#include "stackheat/annotate.h"

static _Thread_local bool has_annotated;
/* This thread's last one found no room. */
static _Thread_local bool lost;

static size_t copy_text(char *to, const char *text)
{
    size_t length = 0;
    for (; text && length < MAX_ANNOTATION_TEXT_BYTES && text[length]; length++)
        ((volatile char *)to)[length] = text[length];
    to[length] = '\0';
    return length + 1;
}

EXPORT void stackheat_annotate(int what, const char *name, const char *value)
{
    struct thread_facts thread;
    struct reservation reservation;
    library_start();
    if (!capture_thread(&thread))
        return;
    has_annotated = true;
    if (!record_reserve(RECORD_ANNOTATION, library.pid, thread.tid,
                        sizeof(struct annotation_record) + 2 * (MAX_ANNOTATION_TEXT_BYTES + 1),
                        &reservation)) {
        library.channel->lost_annotations++;
        lost = true;
        return;
    }
    struct annotation_record *record = (struct annotation_record *)reservation.header;
    record->what = what;
    record->follows_loss = lost;
    lost = false;
    copy_bytes(record->thread_name, thread.name, NAME_BYTES);
    char *end = (char *)(record + 1);
    end += copy_text(end, name);
    end += copy_text(end, value);
    record_commit(&reservation, end - (char *)record);
}

void annotate_thread_end(void)
{
    if (has_annotated)
        stackheat_annotate(ANNOTATION_THREAD_END, NULL, NULL);
}
