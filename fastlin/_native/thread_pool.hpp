// The one pool of threads. Only thread_pool.pyx includes this; loops use parallel.hpp.
//
// A caller offers its job to idle workers and starts on it at once. Every part is claimed
// atomically, and the caller waits only for claimed parts, never for a worker that has yet to
// arrive. So a job takes about its one-thread time at worst, however busy the machine is.
#pragma once

#include <pthread.h>
#include <time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "parallel.hpp"

namespace thread_pool {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Size = std::ptrdiff_t;

// Longer than the Python between two calls of a fit, as waking a sleeper takes tens of µs.
constexpr auto SPIN = 400us;
// A worker that lost its core, and so kept a caller waiting for longer than STALL, is passed over
// for REST times as long. Stalls then cost about 1 / REST of the time on a busy machine.
constexpr auto STALL = 300us, LONGEST_REST = 500000us;
constexpr int REST = 16;
constexpr int MAX_WORKERS = 1024;
constexpr int APART = 128;  // bytes between what different threads write: a pair of cache lines

inline void pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

inline Clock::duration thread_cpu_time() {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Lets one thread wait for a condition on atomics, spinning at first and then asleep.
class Signal {
  public:
    template <class Condition, class Idle> void wait(Condition holds, Idle idle) {
        for (auto end = Clock::now() + SPIN; Clock::now() < end; idle())
            for (int turn = 0; turn < 32; turn++, pause())
                if (holds()) return;
        std::unique_lock lock(mutex);
        asleep = true;
        woken.wait(lock, holds);
        asleep = false;
    }

    // To be called after making the condition hold.
    void notify() {
        if (!asleep) return;
        { std::lock_guard between_check_and_sleep(mutex); }
        woken.notify_one();
    }

  private:
    std::atomic<bool> asleep{false};
    std::mutex mutex;
    std::condition_variable woken;
};

class Job;
class Worker;

// One thread's place in a job. It starts on a run of parts of its own, so that it meets the same
// data in job after job and finds it in its cache. Then it helps with the other runs.
struct alignas(APART) Seat {
    std::atomic<Size> next;
    Size end;
    int thread;
    Worker* worker = nullptr;
    std::shared_ptr<Job> job;  // for the worker, which may arrive after the caller has left
};

class Job {
  public:
    std::vector<Seat> seats;

    Job(Size parts, int threads, parallel::Task task, void* context)
        : seats(threads), parts(parts), task(task), context(context), unfinished(parts) {
        for (int thread = 0; thread < threads; thread++) {
            seats[thread].next.store(parts * thread / threads, std::memory_order_relaxed);
            seats[thread].end = parts * (thread + 1) / threads;
            seats[thread].thread = thread;
        }
    }

    // Runs parts until all are claimed. Returns whether it ran any.
    bool work(int thread) {
        Size done = 0;
        for (size_t turn = 0; turn < seats.size(); turn++) {
            Seat& seat = seats[(thread + turn) % seats.size()];
            for (Size index; seat.next < seat.end && (index = seat.next++) < seat.end; done++)
                task(context, {index, parts, thread});
        }
        if (done && (unfinished -= done) == 0) finished.notify();
        return done;
    }

    // Keeps the core while it spins: beside a busy program, to yield is to lose a time slice.
    void wait() {
        if (unfinished == 0) return;
        waiting_since = Clock::now();
        finished.wait([this] { return unfinished == 0; }, pause);
    }

    Clock::duration waited(Clock::time_point now) const {
        return now - std::min(now, waiting_since.load());
    }

  private:
    const Size parts;
    const parallel::Task task;
    void* const context;
    alignas(APART) std::atomic<Size> unfinished;
    std::atomic<Clock::time_point> waiting_since{Clock::time_point::max()};
    Signal finished;
};

// Serves one caller at a time, from `hire` to `dismiss`.
class alignas(APART) Worker {
  public:
    bool hire(Clock::time_point now) {
        return now >= rests_until.load() && !hired && !hired.exchange(true);
    }

    void offer(Seat& seat) {
        offered = &seat;
        called.notify();
    }

    void dismiss() {
        if (Seat* untaken = offered.exchange(nullptr)) untaken->job.reset();
        hired = false;
    }

    [[noreturn]] void serve() {
        for (;;) {
            called.wait([this] { return offered != nullptr; }, std::this_thread::yield);
            if (Seat* seat = offered.exchange(nullptr)) take(*seat);
        }
    }

  private:
    std::atomic<Seat*> offered{nullptr};
    Signal called;
    alignas(APART) std::atomic<bool> hired{false};
    std::atomic<Clock::time_point> rests_until{Clock::time_point::min()};

    void take(Seat& seat) {
        auto job = std::move(seat.job);
        auto cpu_before = thread_cpu_time();
        auto start = Clock::now();
        if (!job->work(seat.thread)) return;
        auto now = Clock::now();
        if (job->waited(now) < STALL) return;
        auto off_core = (now - start) - (thread_cpu_time() - cpu_before);
        auto stall = std::min(off_core, job->waited(now));
        if (stall > STALL)
            rests_until = now + std::min<Clock::duration>(REST * stall, LONGEST_REST);
    }
};

// Workers start when first needed, and last as long as the process.
class Pool {
  public:
    // Starts workers until there are `count`, or until the system refuses one.
    void grow(int count) {
        std::lock_guard lock(growing);
        while (size < std::min(count, most)) {
            try {
                auto worker = std::make_unique<Worker>();
                std::thread(&Worker::serve, worker.get()).detach();
                workers[size] = worker.release();
                size++;
            } catch (const std::exception&) {
                most = size;
            }
        }
    }

    void run(Size parts, int threads, parallel::Task task, void* context) {
        auto job = std::make_shared<Job>(parts, threads, task, context);
        staff(job);
        job->work(0);
        job->wait();
        for (Seat& seat : job->seats)
            if (seat.worker) seat.worker->dismiss();
        demand -= threads - 1;
    }

  private:
    Worker* workers[MAX_WORKERS];
    std::atomic<int> size{0}, demand{0};  // workers, and how many the running jobs would like
    const int cores = std::thread::hardware_concurrency();
    int most = MAX_WORKERS;
    std::mutex growing;

    // Seat 0 is the caller's. If workers are short, the last seats stay empty.
    void staff(const std::shared_ptr<Job>& job) {
        int threads = job->seats.size();
        int wanted = std::min(demand += threads - 1, std::max(cores, threads) - 1);
        if (size < wanted) grow(wanted);
        auto now = Clock::now();
        for (int i = 0, thread = 1; i < size && thread < threads; i++) {
            if (!workers[i]->hire(now)) continue;
            Seat& seat = job->seats[thread++];
            seat.worker = workers[i];
            seat.job = job;
            seat.worker->offer(seat);
        }
    }
};

// Never destroyed, as its workers never end. A forked child has none of them, so it starts anew.
inline Pool* pool;

inline void start() {
    pool = new Pool;
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
}

inline void grow(int count) { pool->grow(count); }

inline void run(Size parts, int threads, parallel::Task task, void* context) {
    pool->run(parts, threads, task, context);
}

}  // namespace thread_pool
