/* Programs to be profiled from outside, by the bpf engine. */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "burn.h"

DEFINE_BURNER(serve)
DEFINE_BURNER(intrude)

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

FRAME void read_zeros(void)
{
    static char bytes[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    FOR_CPU_MS(100)
    CHECK(read(fd, bytes, sizeof(bytes)) > 0);
}

FRAME void *descend(void *depth)
{
    volatile char frame[1024];
    frame[0] = 0;
    if (depth)
        descend((char *)depth - 1 + frame[0]);
    else
        read_zeros();
    STAY();
    return NULL;
}

/* In the first thread, and then in another. */
static void deep_in_kernel(char **arguments)
{
    pthread_t thread;
    descend((void *)99);
    CHECK(!pthread_create(&thread, NULL, descend, (void *)99) && !pthread_join(thread, NULL));
}

static void serves(char **arguments)
{
    say_ready();
    for (;;)
        serve(100);
}

static void serves_deleted(char **arguments)
{
    CHECK(!unlink(arguments[0]));
    serves(arguments);
}

static void *serve_alone(void *first)
{
    CHECK(!pthread_join((pthread_t)first, NULL));
    serves(NULL);
    return NULL;
}

/* Only a second thread is left. */
static void serves_headless(char **arguments)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, serve_alone, (void *)pthread_self()));
    pthread_exit(NULL);
}

/* Maps code as a JIT compiler does that never writes to executable memory, and runs the last of it.
 * It waits for a line before and after. */
static void runs_pieces(char **arguments)
{
    /* Counts its argument down. */
    static const uint8_t loop[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};
    static void (*pieces[20000])(int);
    int fd = memfd_create("code", 0), count = 0;
    CHECK(write(fd, loop, sizeof(loop)) == sizeof(loop));
    say_ready();
    getchar();
    while (count < 20000) {
        pieces[count] = mmap(NULL, sizeof(loop), PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
        CHECK(pieces[count++] != MAP_FAILED);
    }
    FOR_CPU_MS(400)
    pieces[19999 - count++ % 2000](1000000);
    say_ready();
    getchar();
}

static void serves_briefly(char **arguments)
{
    serve(number(arguments[0]));
}

/* Puts a link to another file in its own place. */
static void becomes_link(char **arguments)
{
    serve(100);
    CHECK(!unlink(arguments[0]) && !symlink(arguments[1], arguments[0]));
}

static void takes_pid(char **arguments)
{
    pid_t pid = number(arguments[0]);
    struct clone_args wanted = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, 1};
    long child = syscall(SYS_clone3, &wanted, sizeof(wanted));
    if (!child)
        intrude(100);
    CHECK(!child || wait(NULL) == pid);
}

static int ends[2];

static void *answer(void *unused)
{
    for (char delay_us; read(ends[1], &delay_us, 1) == 1;) {
        for (int64_t end_us = now_us(CLOCK_MONOTONIC) + delay_us; now_us(CLOCK_MONOTONIC) < end_us;)
            continue;
        CHECK(write(ends[1], &delay_us, 1) == 1);
    }
    return NULL;
}

/* Both wait at one instruction and one depth, so only a copy of the stack tells them apart. */
#define DEFINE_ASKER(name, delay)                                                                  \
    FRAME int64_t name(void)                                                                       \
    {                                                                                              \
        char delay_us = delay;                                                                     \
        int64_t start_us = now_us(CLOCK_MONOTONIC);                                                \
        CHECK(write(ends[0], &delay_us, 1) == 1 && read(ends[0], &delay_us, 1) == 1);              \
        return now_us(CLOCK_MONOTONIC) - start_us;                                                 \
    }
DEFINE_ASKER(ask_often, 5)
DEFINE_ASKER(ask_seldom, 100)

FRAME void rest(void)
{
    CHECK(!usleep(300000));
    STAY();
}

/* Prints the microseconds in each function. */
static void storm(char **arguments)
{
    pthread_t thread;
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) &&
          !pthread_create(&thread, NULL, answer, NULL));
    int64_t often_us = 0, seldom_us = 0;
    for (int round = 0; round < 20000; round++) {
        if (round % 10)
            often_us += ask_often();
        else
            seldom_us += ask_seldom();
    }
    rest();
    printf("%ld %ld\n", often_us, seldom_us);
}

DEFINE_MAIN(SCENARIO(deep_in_kernel), SCENARIO(serves), SCENARIO(serves_deleted),
            SCENARIO(serves_headless), SCENARIO(runs_pieces), SCENARIO(serves_briefly),
            SCENARIO(becomes_link), SCENARIO(takes_pid), SCENARIO(storm))
