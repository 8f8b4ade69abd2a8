/* The field numbers of pprof's profile.proto, and what stackheat agrees with itself on top. */
#pragma once

enum pprof_profile_field {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_DROP_FRAMES,
    PPROF_KEEP_FRAMES,
    PPROF_TIME_NANOS,
    PPROF_DURATION_NANOS,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_SAMPLE_TYPE,
    PPROF_FIELDS,
};

enum pprof_value_type_field {
    PPROF_TYPE_NAME = 1,
    PPROF_TYPE_UNIT,
    PPROF_TYPE_FIELDS,
};

enum pprof_sample_field {
    PPROF_SAMPLE_LOCATION = 1,
    PPROF_SAMPLE_VALUE,
    PPROF_SAMPLE_LABEL,
};

enum pprof_label_field {
    PPROF_LABEL_KEY = 1,
    PPROF_LABEL_STRING,
    PPROF_LABEL_NUMBER,
    PPROF_LABEL_FIELDS,
};

enum pprof_mapping_field {
    PPROF_MAPPING_ID = 1,
    PPROF_MAPPING_START,
    PPROF_MAPPING_LIMIT,
    PPROF_MAPPING_OFFSET,
    PPROF_MAPPING_FILE,
    PPROF_MAPPING_BUILD_ID,
    PPROF_MAPPING_HAS_FUNCTIONS,
    PPROF_MAPPING_HAS_FILES,
    PPROF_MAPPING_HAS_LINES,
    PPROF_MAPPING_HAS_INLINES,
    PPROF_MAPPING_FIELDS,
};

enum pprof_location_field {
    PPROF_LOCATION_ID = 1,
    PPROF_LOCATION_MAPPING,
    PPROF_LOCATION_ADDRESS,
    PPROF_LOCATION_LINE,
    PPROF_LOCATION_FIELDS,
};

enum pprof_line_field {
    PPROF_LINE_FUNCTION = 1,
    PPROF_LINE_NUMBER,
    PPROF_LINE_FIELDS,
};

/* Where a frame's kind has a suffix, the system name is the name with that suffix. */
enum pprof_function_field {
    PPROF_FUNCTION_ID = 1,
    PPROF_FUNCTION_NAME,
    PPROF_FUNCTION_SYSTEM_NAME,
    PPROF_FUNCTION_FILE,
    PPROF_FUNCTION_FIELDS,
};

#define PPROF_KEY_PID "pid"
#define PPROF_KEY_PROCESS_NAME "process name"
#define PPROF_KEY_THREAD_ID "thread id"
#define PPROF_KEY_THREAD_NAME "thread name"

/* pprof has only whole numbers, so fractions are kept in millionths, in a unit with this ending. */
#define PPROF_FRACTION_SUFFIX "/1e6"
#define PPROF_FRACTION_SCALE 1e6
