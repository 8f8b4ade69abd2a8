#include "import/refusal.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

struct magic {
    const char *bytes;
    size_t size;
};

#define MAGIC(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

#define USE_THE_SOURCE "give the recording or the stacks that it was made from"
#define UNPACK_WITH(command) "unpack it on the way: " command " FILE | stackheat top -"
#define CONVERT_WITH_PPROF "convert it: go tool pprof -proto PROGRAM FILE > profile.pb.gz"

/* The first row that matches counts. */
static const struct refused_kind {
    /* What the file begins with. Text is compared after white space, and without case. */
    struct magic start;
    const char *what, *remedy;
    /* What must also be in the head, or NULL. */
    const char *inside;
    size_t offset;
} kinds[] = {
    {MAGIC("\177ELF"), "an ELF file (a program, a library or a core dump), not a profile",
     "to profile a program, run: stackheat record -- PROGRAM"},
    {MAGIC("#!/"), "a script, not a profile", "to profile it, run: stackheat record -- SCRIPT"},
    {MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), "a legacy gperftools CPU profile",
     CONVERT_WITH_PPROF},
    {MAGIC("\0\0\0\0\3\0\0\0\0\0\0\0"), "a legacy gperftools CPU profile", CONVERT_WITH_PPROF},
    {MAGIC("heap profile:"), "a legacy gperftools or Go heap profile", CONVERT_WITH_PPROF},
    {MAGIC("heap_v2/"), "a jemalloc heap profile",
     "convert it: jeprof --collapsed PROGRAM FILE > heap.folded"},
    {MAGIC("goroutine profile:"), "a Go profile as text", "fetch it again without debug=1"},
    {MAGIC("gmon\1\0\0\0"), "gprof's gmon.out, which holds no stacks",
     "profile the program with: stackheat record -- PROGRAM"},
    {MAGIC("FLR\0"), "a Java Flight Recorder file",
     "convert it with async-profiler: jfrconv -o collapsed FILE profile.folded"},
    {MAGIC("PERFFILE"), "a perf.data file in perf's first format",
     "convert it: perf script -i FILE | stackheat top -"},
    {MAGIC("2ELIFREP"), "a perf.data file from a big-endian machine",
     "convert it: perf script -i FILE | stackheat top -"},
    {MAGIC("# callgrind format"), "a Callgrind profile, which holds no stacks",
     "open it in KCachegrind, or profile the program with: stackheat record -- PROGRAM"},
    {MAGIC("version: 1"), "a Callgrind profile, which holds no stacks",
     "open it in KCachegrind, or profile the program with: stackheat record -- PROGRAM",
     "\nevents:"},
    {MAGIC("#"), "the output of `perf report`", "give the perf.data file, or `perf script` output",
     "\n# Total Lost Samples:"},
    {MAGIC(""), "what `perf stat` writes for people", "have it write CSV: perf stat -x, -o FILE",
     "\n Performance counter stats for "},
    {MAGIC("#           time "), "what `perf stat -I` writes for people",
     "have it write CSV: perf stat -I 1000 -x, -o FILE"},
    {MAGIC("Attaching "), "the output of bpftrace",
     "fold it with FlameGraph's stackcollapse-bpftrace.pl", "\n@"},
    {MAGIC("{"), "a speedscope file", "have its profiler write folded stacks or pprof instead",
     "speedscope.app/file-format-schema"},
    {MAGIC("{"), "a Firefox Profiler or samply file", USE_THE_SOURCE,
     "\"preprocessedProfileVersion\""},
    {MAGIC("{\"nodes\""), "a V8 .cpuprofile",
     "open it in DevTools, or profile with: perf record -g node --perf-basic-prof SCRIPT",
     "\"callFrame\""},
    {MAGIC("<!doctype html"), "an HTML page, such as a finished report", USE_THE_SOURCE},
    {MAGIC("<html"), "an HTML page, such as a finished report", USE_THE_SOURCE},
    {MAGIC("<?xml"), "an SVG picture, such as a finished flame graph", USE_THE_SOURCE, "<svg"},
    {MAGIC("<svg"), "an SVG picture, such as a finished flame graph", USE_THE_SOURCE},
    {MAGIC("<?xml"), "an XML file, not a profile", "see docs/formats.md for what is read"},
    {MAGIC("\x89PNG"), "a PNG picture", USE_THE_SOURCE},
    {MAGIC("%PDF-"), "a PDF document", USE_THE_SOURCE},
    {MAGIC("SQLite format 3\0"), "an SQLite database",
     "have its profiler write Chrome trace JSON instead"},
    {MAGIC("PK\3\4"), "a zip archive", UNPACK_WITH("unzip -p")},
    {MAGIC("\3757zXZ\0"), "packed with xz", UNPACK_WITH("xzcat")},
    {MAGIC("1AY&SY"), "packed with bzip2", UNPACK_WITH("bzcat"), .offset = 4},
    {MAGIC("\4\"M\x18"), "packed with lz4", UNPACK_WITH("lz4cat")},
    {MAGIC("7z\xbc\xaf"), "a 7-Zip archive", UNPACK_WITH("7z x -so")},
    {MAGIC("ustar\0"), "a tar archive", UNPACK_WITH("tar -xOf"), .offset = 257},
    {MAGIC("ustar  \0"), "a tar archive", UNPACK_WITH("tar -xOf"), .offset = 257},
    {MAGIC("version https://git-lfs"), "a Git LFS pointer", "get the file itself: git lfs pull"},
};

static bool matches(const struct refused_kind *kind, const char *head, size_t size)
{
    bool is_text = strlen(kind->start.bytes) == kind->start.size && !kind->offset;
    size_t at = kind->offset;
    while (is_text && at < size && isspace((unsigned char)head[at]))
        at++;
    if (at + kind->start.size > size)
        return false;
    if (is_text ? strncasecmp(head + at, kind->start.bytes, kind->start.size) != 0
                : memcmp(head + at, kind->start.bytes, kind->start.size) != 0)
        return false;
    return !kind->inside || memmem(head, size, kind->inside, strlen(kind->inside));
}

struct error *refuse_known_kind(const char *name, const char *head, size_t size)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (matches(&kinds[i], head, size))
            return error_new("%s is %s; %s", name, kinds[i].what, kinds[i].remedy);
    }
    return NULL;
}

struct error *refuse_unknown_kind(const char *name)
{
    return error_new("%s is not a profile in a known format; give a recording, perf.data, "
                     "`perf script` output, folded stacks, a gProfiler .col, pprof, a Chrome "
                     "trace, or the CSV or JSON of `perf stat`",
                     name);
}
