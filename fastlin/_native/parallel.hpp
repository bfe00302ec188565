// `parallel_for`, for every compiled module. parallel.pxi declares and explains it.
#pragma once

#include <algorithm>
#include <cstddef>

namespace parallel {

struct Part {
    std::ptrdiff_t index, count;
    int thread;

    std::ptrdiff_t start(std::ptrdiff_t items) const { return items * index / count; }
    std::ptrdiff_t stop(std::ptrdiff_t items) const { return items * (index + 1) / count; }
};

using Task = void (*)(void* context, Part);

// The pool lives in a module of its own. Each other module is given its address on import.
static void (*run_on_pool)(std::ptrdiff_t parts, int threads, Task, void* context);

// Static, so that the linker cannot mix up the builds for different instruction sets.
template <class Function, class... Arguments>
static void parallel_for(std::ptrdiff_t parts, int threads, Function function, Arguments... given) {
    auto call = [&](Part part) { function(given..., part); };
    if (parts > 1 && threads > 1) {
        Task task = [](void* bound, Part part) { (*static_cast<decltype(call)*>(bound))(part); };
        run_on_pool(parts, std::min<std::ptrdiff_t>(parts, threads), task, &call);
    } else {
        for (std::ptrdiff_t index = 0; index < parts; index++) call({index, parts, 0});
    }
}

}  // namespace parallel
