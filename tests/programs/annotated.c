/* A program that uses stackheat/annotate.h. It is valid C++ too. */
#include <pthread.h>
#include <stackheat/annotate.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFINE_WORK(name)                                                                          \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {                        \
            for (int i = 0; i < 300000; i++)                                                       \
                __asm__ volatile("# " #name);                                                      \
        }                                                                                          \
    }
DEFINE_WORK(parse)
DEFINE_WORK(render)
DEFINE_WORK(warm_up)

static void *serve(void *unused)
{
    stackheat_set_label("span id", "42");
    stackheat_range_push("request");
    stackheat_range_push("parsing");
    parse();
    stackheat_range_pop();
    stackheat_mark("parsed");
    usleep(50000);
    stackheat_range_pop();
    stackheat_set_label("span id", NULL);
    render();
    return unused;
}

static void misuse(void)
{
    char name[1000];
    memset(name, 'x', sizeof(name) - 1);
    name[sizeof(name) - 1] = '\0';
    stackheat_range_pop();
    stackheat_mark(name);
    stackheat_mark(NULL);
    stackheat_set_label("state", "mine");
    for (int i = 0; i < 1030; i++)
        stackheat_range_push("deep");
    for (int i = 0; i < 1029; i++)
        stackheat_range_pop();
}

int main(int argc, char **argv)
{
    printf("%d\n", stackheat_is_active());
    stackheat_mark("start");
    if (argc > 1 && !strcmp(argv[1], "misuse"))
        misuse();
    if (argc > 1)
        return 0;
    stackheat_pause();
    warm_up();
    stackheat_resume();
    pthread_t thread;
    return pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL);
}
