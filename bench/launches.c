/* Launches COUNT tiny kernels, and prints the seconds that the loop took. */
#include "../tests/programs/opencl.h"

enum {
    /* The runtime's own memory grows with what is in flight. */
    LAUNCHES_PER_WAIT = 10000
};

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    set_up();
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    launch(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));

    long start_ns = now_ns();
    for (long left = strtol(argv[1], NULL, 10); left-- > 0;) {
        launch(queue, kernel, NULL, NULL);
        if (left % LAUNCHES_PER_WAIT == 0)
            CHECK(clFinish(queue));
    }
    printf("%f\n", (double)(now_ns() - start_ns) / 1e9);
}
