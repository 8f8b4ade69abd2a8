#include "record/gpu/checkup.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "os/proc.h"
#include "source/gpu_adapters.h"

#define LOADER "libOpenCL.so.1"

enum {
    /* For the drivers to load. */
    PATIENCE_SECONDS = 20,
    /* How the child ends, unless with the number of platforms. */
    NO_LOADER = 101,
    NO_LAYERS = 102,
};

/* No call tells; but a loader that knows of layers has the name of their variable in it. */
static bool loads_layers(void *loader)
{
    static const char variable[] = "OPENCL_LAYERS";
    struct link_map *file;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    if (!dlinfo(loader, RTLD_DI_LINKMAP, &file))
        error_free(read_whole_file(file->l_name, &bytes));
    return bytes.size && memmem(bytes.data, bytes.size, variable, sizeof(variable));
}

/* In a child, since a driver may start threads, print, crash or hang. */
static int count_platforms(void)
{
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0) {
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
    }
    alarm(PATIENCE_SECONDS);
    void *loader = dlopen(LOADER, RTLD_LAZY);
    int32_t (*list)(uint32_t, void *, uint32_t *) =
        loader ? dlsym(loader, "clGetPlatformIDs") : NULL;
    if (!list)
        return NO_LOADER;
    uint32_t count = 0;
    return !loads_layers(loader) ? NO_LAYERS : list(0, NULL, &count) ? 0 : (int)(count % NO_LOADER);
}

static void say(struct finding *ret, const char *detail, const char *remedy)
{
    snprintf(ret->detail, sizeof(ret->detail), "%s", detail);
    snprintf(ret->remedy, sizeof(ret->remedy), "%s", remedy);
}

void check_opencl(struct finding *ret)
{
    ret->verdict = VERDICT_MISSING;
    if (!gpu_adapters[GPU_RUNTIME_OPENCL].library) {
        say(ret, "this stackheat was built without its headers, so no --gpu",
            "Run 'sudo apt install opencl-c-headers', and build anew");
        return;
    }
    pid_t child = fork();
    if (!child)
        _exit(count_platforms());
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status)) {
        say(ret, "its drivers crashed or hung while loading", "See whether 'clinfo' works");
    } else if (WEXITSTATUS(status) == NO_LOADER) {
        say(ret, "there is no " LOADER, "Run 'sudo apt install ocl-icd-libopencl1'");
    } else if (WEXITSTATUS(status) == NO_LAYERS) {
        say(ret, "this " LOADER " loads no layers, so --gpu would see nothing",
            "Put that of ocl-icd 2.3 or of Khronos first on the library path");
    } else if (!WEXITSTATUS(status)) {
        say(ret, "no platform is installed",
            "Install the device's driver, or 'sudo apt install pocl-opencl-icd' for the CPU");
    } else {
        ret->verdict = VERDICT_WORKS;
        snprintf(ret->detail, sizeof(ret->detail),
                 "--gpu traces %d platform%s; it has run on real CPU runtimes, and on no GPU yet",
                 WEXITSTATUS(status), WEXITSTATUS(status) == 1 ? "" : "s");
    }
}
