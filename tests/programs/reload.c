/* Usage: reload LIBRARY [ARGUMENT...]. Loads a program that was built as a library, runs it and
 * unloads it, twice. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    for (int round = 0; round < 2; round++) {
        void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : 0;
        int (*run)(int, char **) = library ? dlsym(library, "main") : 0;
        if (!run || run(argc - 1, argv + 1) || dlclose(library))
            return 1;
    }
    return 0;
}
