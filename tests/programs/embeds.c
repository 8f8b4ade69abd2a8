/* Runs Python on a thread of its own. Usage: embeds LIBPYTHON ARGUMENT... */
#include <dlfcn.h>
#include <pthread.h>

static int count;
static char **arguments;

static void *host_thread(void *library)
{
    int (*run)(int, char **) = dlsym(library, "Py_BytesMain");
    return run(count, arguments) ? library : NULL;
}

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), *failed = argv;
    pthread_t thread;
    count = argc - 1;
    arguments = argv + 1;
    if (library && !pthread_create(&thread, NULL, host_thread, library))
        pthread_join(thread, &failed);
    return failed != NULL;
}
