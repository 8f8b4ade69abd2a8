/* Finds a cgroup in the hierarchies that are mounted, of either version, and reads its figures. */
#pragma once

#include "counter/figure.h"
#include "os/proc.h"

/* Folders, each NULL if there is none. A zeroed one is no cgroup. */
struct cgroup {
    char *unified;
    /* The nearest one with a CPU quota, or else its own. */
    char *quota;
    /* The one that perf events take, and the one that lists its processes. */
    char *events, *members;
};

void cgroup_deinit(struct cgroup *cgroup);

/* Finding none is no error. */
MUST_USE struct error *cgroup_of_process(uint32_t pid, struct cgroup *ret);

/* `path` is a folder of a mounted hierarchy, or a path from the root of one. */
MUST_USE struct error *cgroup_find(const char *path, struct cgroup *ret);

/* How the kernel knows the folder `members`: by the number that /proc/PID/cgroup gives its
 * hierarchy, and by its inode. */
MUST_USE struct error *cgroup_identify(const struct cgroup *cgroup, uint32_t *ret_hierarchy,
                                       uint64_t *ret_inode);

/* Pressure and throttling; and if it `is_target`, what it has used. */
void cgroup_read(const struct cgroup *cgroup, bool is_target, struct figures *figures);

/* Appends its processes and those of the cgroups below it. */
MUST_USE struct error *cgroup_list_processes(const struct cgroup *cgroup, id_list *ret);
