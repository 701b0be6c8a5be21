// Threads that do one short job together, many thousands of times a second.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

class Team {
public:
    using Job = std::function<void(unsigned member, size_t first, size_t end)>;

    explicit Team(unsigned size) : failures(size) {
        for (unsigned member = 1; member < size; member++) {
            helpers.emplace_back([this, member] { serve(member); });
        }
    }

    ~Team() {
        job = nullptr;
        announce();
        for (auto& helper : helpers) helper.join();
    }

    unsigned size() const { return failures.size(); }

    // Divides 0 to `count` among the members, of whom the caller is the first.
    void share(size_t count, const Job& work) {
        if (count < LEAST_SHARE * size() || helpers.empty()) return work(0, 0, count);
        job = &work;
        items = count;
        unfinished = helpers.size();
        announce();
        take_part(0);
        for (unsigned left; (left = unfinished);) await_change(unfinished, left);
        for (auto& failure : failures) {
            if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
        }
    }

private:
    static constexpr size_t LEAST_SHARE = 6;
    static constexpr int SPINS = 200;  // being woken by the system costs more than a short cycle

    static void await_change(const std::atomic<unsigned>& value, unsigned old) {
        for (int spin = 0; spin < SPINS && value == old; spin++) std::this_thread::yield();
        value.wait(old);
    }

    void announce() {
        round++;
        round.notify_all();
    }

    void take_part(unsigned member) {
        try {
            (*job)(member, items * member / size(), items * (member + 1) / size());
        } catch (...) {
            failures[member] = std::current_exception();
        }
    }

    void serve(unsigned member) {
        for (unsigned seen = 0;; seen++) {
            await_change(round, seen);
            if (!job) return;
            take_part(member);
            if (!--unfinished) unfinished.notify_one();
        }
    }

    const Job* job = nullptr;
    size_t items = 0;
    std::atomic<unsigned> round = 0, unfinished = 0;
    std::vector<std::exception_ptr> failures;
    std::vector<std::thread> helpers;
};
