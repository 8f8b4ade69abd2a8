/* The file of a new recording. It is made beside its place and moved there once the recording has
 * really begun, so that a failed start leaves the last one as it was. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct recording_file {
    int fd;
    const char *path;
    /* NULL once it is in place, and for a device, a pipe or a link, which are written through. */
    char *temporary;
    bool published, has_old;
};

/* `path` must outlive `ret`, which is to be released also after a failure. */
MUST_USE struct error *recording_file_create(const char *path, struct recording_file *ret);

/* A file that is already there becomes PATH.old. */
MUST_USE struct error *recording_file_publish(struct recording_file *file);

/* Puts the last recording back in its place. */
void recording_file_withdraw(struct recording_file *file);

/* Accepts a zeroed one. */
void recording_file_deinit(struct recording_file *file);
