// Names that need demangling, and threads that throw while they are sampled.
#include <stdexcept>
#include <thread>
#include <vector>

#include "burn.h"

namespace shapes
{
template <typename T> struct Grid {
    FRAME void fill(const std::vector<T> &, int ms)
    {
        BURN(ms);
    }
};

FRAME void raise(int depth)
{
    if (!depth)
        throw std::runtime_error("expected");
    raise(depth - 1);
    STAY();
}

FRAME void keep_catching()
{
    FOR_CPU_MS(200)
    {
        try {
            raise(5);
        } catch (const std::runtime_error &) {
        }
    }
}
} // namespace shapes

int main()
{
    shapes::Grid<int>().fill({}, 200);
    std::thread one(shapes::keep_catching), other(shapes::keep_catching);
    one.join();
    other.join();
}
