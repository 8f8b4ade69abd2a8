/* The profiler's side of stackheat/annotate.h. */
#pragma once

/* Tells the recorder that the calling thread ends, if it has made any annotation. */
void annotate_thread_end(void);
