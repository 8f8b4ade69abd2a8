#include "symbol/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#include "base/clock.h"

/* Loaded on demand: it brings libcurl and thirty more libraries, which would slow every start. */
struct debuginfod_library {
    debuginfod_client *client;
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
};

static _Thread_local const struct debuginfod *fetching;

static int should_give_up(debuginfod_client *client, long done, long total)
{
    return fetching->cancelled || monotonic_ns() > fetching->deadline_ns;
}

static struct debuginfod_library *load_library(void)
{
    void *handle = dlopen(DEBUGINFOD_LIBRARY, RTLD_NOW);
    AUTO_FREE struct debuginfod_library *library = calloc(1, sizeof(*library));
#define LOAD(name) (library->name = dlsym(handle, "debuginfod_" #name))
    if (!handle || !library || !LOAD(begin) || !LOAD(end) || !LOAD(find_debuginfo) ||
        !LOAD(set_progressfn) || !(library->client = library->begin()))
        return NULL;
    library->set_progressfn(library->client, should_give_up);
    return STEAL(library);
}

const char *debuginfod_servers(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")] ? servers : NULL;
}

int debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id)
{
    if (!debuginfod_servers() || !id->size || debuginfod->problem)
        return -1;
    if (!debuginfod->library && !(debuginfod->library = load_library())) {
        debuginfod->problem = DEBUGINFOD_LIBRARY " is not installed";
        return -1;
    }

    int64_t start = monotonic_ns();
    debuginfod->deadline_ns =
        start + DEBUGINFOD_BUDGET_SECONDS * NS_PER_SECOND - debuginfod->spent_ns;
    fetching = debuginfod;
    int fd =
        debuginfod->library->find_debuginfo(debuginfod->library->client, id->bytes, id->size, NULL);
    debuginfod->spent_ns += monotonic_ns() - start;
    if (debuginfod->cancelled)
        debuginfod->problem = "the download was interrupted";
    else if (monotonic_ns() > debuginfod->deadline_ns)
        debuginfod->problem = "downloads took over a minute";
    else if (fd == -ECONNREFUSED || fd == -EHOSTUNREACH || fd == -ETIME)
        debuginfod->problem = "no server in DEBUGINFOD_URLS answers";
    return fd < 0 ? -1 : fd;
}

void debuginfod_deinit(struct debuginfod *debuginfod)
{
    if (debuginfod->library)
        debuginfod->library->end(debuginfod->library->client);
    free(STEAL(debuginfod->library));
}
