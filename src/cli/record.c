#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/record_summary.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "record/launch.h"
#include "record/recorder.h"

enum {
    EXIT_OWN_FAILURE = 125
};

struct settings {
    struct recorder_options recorder;
    string_list pids, events;
    const char *alloc;
    bool no_report;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec option_specs[] = {
    {"output", 'o', OPTION_STRING, FIELD(recorder.path), "NAME.heat",
     "The recording (default profile.heat). An existing one becomes NAME.heat.old. The report goes "
     "to NAME.html."},
    {"no-report", 0, OPTION_FLAG, FIELD(no_report), NULL, "Write the recording only."},
    {"pid", 'p', OPTION_LIST, FIELD(pids), "PID[,PID]",
     "Attach to running processes and their descendants, until they end or Ctrl-C."},
    {"duration", 0, OPTION_DURATION, FIELD(recorder.duration_ns), "TIME",
     "Stop after this long, such as 30s. A command that is still running then gets SIGTERM."},
    {"frequency", 'F', OPTION_COUNT, FIELD(recorder.frequency), "HZ",
     "Samples for each second of CPU time (default 999). The timer engine is held to the kernel's "
     "tick."},
    {"alloc", 0, OPTION_OPTIONAL, FIELD(alloc), "BYTES",
     "Also sample allocations, on average one in this many bytes (default 512K; 1 counts them "
     "all), "
     "and follow their frees for the live heap, its peak and leaks."},
    {"engine", 0, OPTION_STRING, FIELD(recorder.engine), "NAME",
     "auto (the default), timer or perf. 'stackheat doctor' tells which can run here."},
    {"no-preload", 0, OPTION_FLAG, FIELD(recorder.no_preload), NULL,
     "Load nothing into the command. This takes the perf engine, and leaves out the program's own "
     "annotations."},
    {"event", 'e', OPTION_LIST, FIELD(events), "EVENT",
     "Sample on a perf event instead of CPU time: page-faults, context-switches, cycles, "
     "instructions, cache-misses, a raw rNNNN, a tracepoint SYSTEM:NAME."},
    {"count", 'c', OPTION_COUNT, FIELD(recorder.period), "PERIOD",
     "With -e, take a sample every PERIOD events instead of at a frequency."},
    {0},
};

static struct error *parse_pids(const string_list *lists, id_list *ret)
{
    VEC_FOREACH (list, lists) {
        for (char *at = (char *)*list;; at++) {
            size_t digits = strspn(at, "0123456789");
            unsigned long pid = strtoul(at, &at, 10);
            if (!digits || !pid || pid > INT32_MAX || (*at && *at != ','))
                return error_usage("-p takes process ids with commas between them, not '%s'",
                                   *list);
            TRY_ALLOC(vec_push(ret, pid));
            if (!*at)
                break;
        }
    }
    return NULL;
}

static struct error *parse_alloc(const char *text, uint64_t *ret)
{
    *ret = text ? DEFAULT_ALLOC_SPACING : 0;
    if (!text || text == OPTION_BARE ||
        (parse_size(text, ret) && *ret && *ret <= MAX_ALLOC_SPACING))
        return NULL;
    return error_usage(
        "--alloc takes a number of bytes from 1 to 1G, such as 4096 or 64K, not '%s'", text);
}

static struct error *check_options(const struct recorder_options *options)
{
    if (!options->command == !options->pids.count)
        return error_usage(options->command
                               ? "give either a command or -p, not both"
                               : "give a command to run, or -p with a process to attach to");
    if (options->period && (!options->event || options->frequency))
        return error_usage("-c goes with -e, and in place of -F");
    if (options->period > INT64_MAX)
        return error_usage("-c is too large");
    if (options->frequency > MAX_FREQUENCY)
        return error_usage("-F is at most %d", MAX_FREQUENCY);
    if (!*options->path || !strcmp(options->path, "-"))
        return error_usage("-o takes the name of a file");
    return NULL;
}

/* Were one of the standard three closed, the recording would take its number and get our messages.
 * The command finds it closed as before. */
static void occupy_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
    }
}

struct run {
    struct signals signals;
    struct recorder_state state;
    /* A request to end has been passed on to the command. */
    bool asked_to_end;
    /* Ctrl-C has been typed. */
    bool interrupted;
    /* The signal on which we leave while the command runs on, or 0. */
    int left_on;
};

/* The command decides what a signal means: we end when it does. Returns whether to end at once,
 * because there is no command, it ignores the signal, or we have been asked twice. */
static bool relay(struct run *run, struct received_signal received)
{
    pid_t command = (pid_t)run->state.command_pid;
    bool ends = signal_asks_to_end(received.number);
    if (!received.number || !command)
        return ends;
    if (received.number == SIGCHLD) {
        signals_follow_suspension(command);
        return false;
    }
    run->interrupted |= received.number == SIGINT && received.from_terminal;
    if (received.reached_group && getpgid(command) == getpgrp())
        return false;
    kill(command, received.number);
    struct proc_status status;
    bool ignored =
        proc_read_status(command, &status) && status.ignored_signals >> (received.number - 1) & 1;
    if (ends && (ignored || run->asked_to_end))
        run->left_on = received.number;
    run->asked_to_end |= ends;
    return run->left_on;
}

/* A command has the terminal to itself while it runs. */
static void show_progress(const struct recorder_state *state, int64_t *shown_ns)
{
    if (state->command_pid || state->elapsed_ns - *shown_ns < 250 * NS_PER_MS)
        return;
    *shown_ns = state->elapsed_ns;
    terminal_progress("%s: %.0f s, %" PRIu64 " samples. Ctrl-C stops",
                      state->phase == RECORDER_FOLLOWING ? "following what the command left running"
                                                         : "recording",
                      (double)state->elapsed_ns / 1e9, state->samples);
}

static struct error *record(struct run *run, struct recorder *recorder)
{
    TRY(recorder_start(recorder));
    int64_t shown_ns = 0;
    for (bool stop = false; !stop && run->state.phase <= RECORDER_FOLLOWING;) {
        show_progress(&run->state, &shown_ns);
        stop = relay(run,
                     signals_wait(&run->signals, recorder_descriptor(recorder), RECORDER_STEP_MS));
        TRY(recorder_step(recorder));
    }
    TRY(recorder_stop(recorder));
    if (run->state.phase == RECORDER_TIME_UP && run->state.command_pid)
        kill((pid_t)run->state.command_pid, SIGTERM);

    for (bool done = false, hurry = false; !done;) {
        const char *busy_with;
        struct received_signal received = signals_wait(&run->signals, -1, 0);
        hurry |= signal_asks_to_end(received.number);
        relay(run, received);
        TRY(recorder_finish(recorder, hurry, &done, &busy_with));
        if (!done)
            terminal_progress("reading names%s%s", busy_with ? " from " : "",
                              busy_with ? path_base(busy_with) : "");
    }
    terminal_progress_clear();
    return NULL;
}

/* For a command that has outlived the recording. */
static void wait_for_command(struct run *run)
{
    while (run->state.command_pid && !run->left_on) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid < 0 || (uint32_t)pid == run->state.command_pid) {
            run->state.command_pid = 0;
            run->state.exit_status = pid < 0 ? EXIT_OWN_FAILURE : shell_status(status);
        } else if (!pid) {
            relay(run, signals_wait(&run->signals, -1, -1));
        }
    }
}

static struct error *record_to_the_end(const struct settings *settings, struct run *run)
{
    const struct recorder_options *options = &settings->recorder;
    AUTO(recorder_destroy) struct recorder *recorder = NULL;
    TRY(recorder_create(options, &run->state, &recorder));
    TRY(signals_init(&run->signals, options->command));
    /* The summary says so too, but that may be hours away. */
    if (options->alloc_spacing && !options->command && isatty(STDERR_FILENO))
        terminal_message("%s", NO_ALLOCATIONS_ON_ATTACH);
    TRY(record(run, recorder));
    recorder_destroy(STEAL(recorder));
    /* The summary could not reuse what the other thread has freed. */
    malloc_trim(0);
    if (run->state.phase == RECORDER_REST_IDLE)
        terminal_message("the command has left idle processes behind; they run on, unrecorded");
    return summarise_recording(options->path, !settings->no_report);
}

static struct error *run_record(void *opaque, const string_list *operands, int *ret_status)
{
    struct settings *settings = opaque;
    CLEANUP(vec_deinit) id_list pids = {0};
    TRY(parse_pids(&settings->pids, &pids));
    struct recorder_options *options = &settings->recorder;
    if (settings->events.count > 1)
        return error_usage("-e takes one event");
    options->event = settings->events.count ? settings->events.items[0] : NULL;
    options->pids = pids;
    options->command = operands->count ? (char *const *)operands->items : NULL;
    options->path = options->path ? options->path : "profile.heat";
    TRY(parse_alloc(settings->alloc, &options->alloc_spacing));
    TRY(check_options(options));
    occupy_standard_descriptors();

    struct run run = {.signals.fd = -1};
    struct error *error = record_to_the_end(settings, &run);
    /* Only a command that could not be run has a status before it has a pid. */
    int failure = !options->command                                ? EXIT_FAILURE
                  : run.state.exit_status && !run.state.elapsed_ns ? run.state.exit_status
                                                                   : EXIT_OWN_FAILURE;
    bool failed = error;
    if (error && run.state.command_pid) {
        terminal_message("%s; the command runs on, unrecorded", error->message);
        error_free(STEAL(error));
    }
    wait_for_command(&run);
    signals_deinit(&run.signals);
    /* A shell breaks off its script at Ctrl-C only if its child has died of it. $? is the same. */
    if (!failed && run.interrupted && run.state.exit_status == 128 + SIGINT)
        signals_die_of(SIGINT);

    bool ended_by_us =
        run.state.phase == RECORDER_TIME_UP && run.state.exit_status == 128 + SIGTERM;
    *ret_status = failed        ? failure
                  : run.left_on ? 128 + run.left_on
                  : ended_by_us ? 0
                                : run.state.exit_status;
    return error;
}

const struct command record_command = {
    .name = "record",
    .summary = "Profile a command, or attach to running processes",
    .usage = "[OPTIONS] -- COMMAND [ARG...]\n[OPTIONS] -p PID[,PID] [--duration 30s]",
    .description = "Samples where the CPU time goes, in every thread and descendant. Writes a "
                   "recording and an HTML\n"
                   "flame graph, and shows the hottest functions. It needs no root, no rebuild and "
                   "no frame pointers.\n"
                   "\n"
                   "The exit status is the command's (128+N for signal N); 125 if stackheat itself "
                   "fails, 126 if the\n"
                   "command cannot be run, and 127 if it is not found.\n",
    .examples = "  stackheat record -- xz -6 -k big.file\n"
                "  stackheat record -o build.heat -- make -j8\n"
                "  stackheat record --alloc -- ./app\n"
                "  stackheat record -p 1234 --duration 10s\n"
                "  stackheat record -e page-faults -- ./app\n",
    .groups = (const struct option_group[]){{"Options", option_specs}, {0}},
    .operands_end_options = true,
    .settings_size = sizeof(struct settings),
    .run = run_record,
};
