#pragma once

#include "record/checkup.h"

/* Whether `record --gpu` would see an OpenCL program's work here. */
void check_opencl(struct finding *ret);
