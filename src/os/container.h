/* What a cgroup's path tells of its processes, and what container runtimes keep on disk. No daemon
 * is asked. */
#pragma once

#include "base/buffer.h"

enum {
    CONTAINER_TEXT_BYTES = 256
};

/* Each is "" if there is none, or it is not known. */
struct cgroup_origin {
    char unit[CONTAINER_TEXT_BYTES];
    char container_id[CONTAINER_TEXT_BYTES], container_name[CONTAINER_TEXT_BYTES];
};

void cgroup_find_origin(const char *path, struct cgroup_origin *ret);

/* Of a process's cgroups in all hierarchies, the one that says most. It points into `text`. NULL if
 * the process is gone. */
const char *cgroup_read_path(uint32_t pid, struct buffer *text);
