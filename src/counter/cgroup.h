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
    /* That of `members`, from cgroup_find(). */
    uint64_t inode;
};

void cgroup_deinit(struct cgroup *cgroup);

/* Finding none is no error. */
MUST_USE struct error *cgroup_of_process(uint32_t pid, struct cgroup *ret);

/* `path` is a folder of a mounted hierarchy, or a path from the root of one. */
MUST_USE struct error *cgroup_find(const char *path, struct cgroup *ret);

/* False once it has been removed, even if another has taken its name. */
bool cgroup_remains(const struct cgroup *cgroup);

/* The number that /proc/PID/cgroup gives the hierarchy of `members`. */
MUST_USE struct error *cgroup_find_hierarchy(const struct cgroup *cgroup, uint32_t *ret);

/* Pressure and throttling; and if it `is_target`, what it has used. */
void cgroup_read(const struct cgroup *cgroup, bool is_target, struct figures *figures);

/* Appends its processes and those of the cgroups below it. */
MUST_USE struct error *cgroup_list_processes(const struct cgroup *cgroup, id_list *ret);
