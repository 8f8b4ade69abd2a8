#include "next.h"

struct next next;

/* Before glibc 2.36, dlsym() gives the oldest version, which runs a shell on what it cannot run. */
static void *prefer_current_spawn(const char *name, void *found)
{
    return found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5") ? dlvsym(RTLD_NEXT, name, "GLIBC_2.15")
                                                           : found;
}

void next_resolve_all(void)
{
#define RESOLVE_NEXT(name) next.name = dlsym(RTLD_NEXT, #name);
    FOR_EACH_NEXT(RESOLVE_NEXT)
    next.posix_spawn = prefer_current_spawn("posix_spawn", next.posix_spawn);
    next.posix_spawnp = prefer_current_spawn("posix_spawnp", next.posix_spawnp);
}

void *next_replacement_of_vfork(void)
{
    void *found = dlsym(RTLD_NEXT, "vfork");
    return found == dlsym(RTLD_NEXT, "__vfork") ? NULL : found;
}
