/* Opens the files that processes map, once each, and makes sure that each is the file that was
 * mapped and not one that has taken its path since. Not thread-safe, but its modules are. */
#pragma once

#include "unwind/address_space.h"

/* An executable mapping, with whatever its source knows that identifies the file. */
struct mapped_file {
    uint64_t start, end, offset;
    const char *path;
    /* 0 if unknown. */
    uint64_t inode;
    struct build_id build_id;
    /* The first bytes of the file as they are in memory, or NULL. */
    const void *head;
    size_t head_size;
    /* When it was mapped, in nanoseconds since 1970; 0 if unknown. */
    int64_t wall_time_ns;
    /* Tells apart the files that have had one inode number; 0 if unknown. */
    uint32_t inode_generation;
    /* Where a copy may be, which counts if it has the build id; or NULL. */
    const char *copy_path;
    /* The nearest ancestor that still runs, whose root serves if the process is gone; or 0. */
    uint32_t elder_pid;
    /* It may have been mapped on another system, so its path alone proves nothing. */
    bool is_foreign;
};

struct module_cache;

MUST_USE struct error *module_cache_create(struct module_cache **ret);
/* Also destroys every module. */
void module_cache_destroy(struct module_cache *cache);
DEFINE_CLEANUP(struct module_cache *, module_cache_destroy)

/* Adds the mapping to `space`. `pid` is the process, for a look through its root and its memory;
 * 0 if it ran elsewhere. A file that cannot be had is no error: its module has a `problem`. */
MUST_USE struct error *module_cache_map(struct module_cache *cache, uint32_t pid,
                                        const struct mapped_file *file,
                                        struct address_space *space);

/* Forgets the modules that have not been mapped for some time, or are too many, and appends them to
 * `ret`. The caller has set `used_ns` of those that are mapped now to `time_ns`, and will call
 * module_unload() for the forgotten. */
MUST_USE struct error *module_cache_sweep(struct module_cache *cache, int64_t time_ns,
                                          module_list *ret);
