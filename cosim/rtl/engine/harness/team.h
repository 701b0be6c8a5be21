// Threads that do one short job together, many thousands of times a second.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <vector>

#include "failure.h"

class Team {
public:
    // The system may refuse some threads. The others then do their work.
    explicit Team(unsigned size) : members(size) {
        for (unsigned number = 1; number < size; number++) {
            Member& member = members[number];
            member.team = this;
            member.started = !pthread_create(&member.thread, nullptr, serve, &member);
        }
    }

    ~Team() {
        ending = true;
        announce();
        for (Member& member : members) {
            if (member.started) pthread_join(member.thread, nullptr);
        }
    }

    unsigned size() const { return members.size(); }

    // Calls `work(member, item)` for each item below `count`. The caller is member 0. Each starts
    // on a range of its own, so that the same items stay in the same cache. Then it helps the
    // others, so nobody waits for a thread that the system has not run.
    template <class Work>
    void share(size_t count, Work&& work, bool backwards = false) {
        if (count < LEAST_SHARED || size() == 1) {
            for (size_t item = 0; item < count; item++) {
                work(0u, backwards ? count - 1 - item : item);
            }
            return;
        }
        context = &work;
        job = [](void* given, unsigned member, size_t item) {
            (*static_cast<std::remove_reference_t<Work>*>(given))(member, item);
        };
        for (size_t number = 0; number < size(); number++) {
            Member& member = members[number];
            const size_t first = count * number / size();
            member.next.store(first, std::memory_order_relaxed);
            member.end = count * (number + 1) / size();
            member.mirror = backwards ? first + member.end : 0;
        }
        open = true;
        announce();
        take_part(0);
        open = false;
        for (int spins = 0; inside; spins++) relax(spins);
        Failure first{};
        for (Member& member : members) {
            const Failure own = std::exchange(member.failure, {});
            if (own.error && (!first.error || own.seat < first.seat)) first = own;
        }
        if (first.error) fail(first);
    }

private:
    static constexpr size_t LEAST_SHARED = LANES == 1 ? 12 : 3;
    static constexpr int BUSY_SPINS = 300,
                         SPINS = 1000;  // being woken costs more than a short cycle

    struct alignas(64) Member {
        std::atomic<size_t> next = 0;
        size_t end = 0, mirror = 0;
        Failure failure{};
        Team* team = nullptr;
        pthread_t thread;
        bool started = false;
    };

    static void relax(int spins) {
        if (spins >= BUSY_SPINS) return void(sched_yield());
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }

    void announce() {
        round++;
        if (!sleepers) return;
        pthread_mutex_lock(&lock);
        pthread_cond_broadcast(&bell);
        pthread_mutex_unlock(&lock);
    }

    void await_round_after(unsigned seen) {
        for (int spins = 0; spins < SPINS && round == seen; spins++) relax(spins);
        if (round != seen) return;
        pthread_mutex_lock(&lock);
        sleepers++;
        while (round == seen) pthread_cond_wait(&bell, &lock);
        sleepers--;
        pthread_mutex_unlock(&lock);
    }

    void take_part(unsigned own) {
        const Failure failure = attempt([&] {
            for (unsigned step = 0; step < size(); step++) {
                Member& owner = members[(own + step) % size()];
                for (size_t item; owner.next < owner.end && (item = owner.next++) < owner.end;) {
                    job(context, own, owner.mirror ? owner.mirror - 1 - item : item);
                }
            }
        });
        if (failure.error) members[own].failure = failure;
    }

    static void* serve(void* given) {
        Member& member = *static_cast<Member*>(given);
        Team& team = *member.team;
        for (unsigned seen = 0;;) {
            team.await_round_after(seen);
            seen = team.round;
            if (team.ending) return nullptr;
            team.inside++;
            if (team.open) team.take_part(&member - team.members.data());
            team.inside--;
        }
    }

    std::vector<Member> members;
    void (*job)(void*, unsigned, size_t) = nullptr;
    void* context = nullptr;
    std::atomic<bool> open = false, ending = false;
    std::atomic<unsigned> round = 0, inside = 0, sleepers = 0;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t bell = PTHREAD_COND_INITIALIZER;
};
