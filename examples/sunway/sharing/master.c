/* One job, shared between the MPE and the CPEs in each of four ways. */
#include <athread.h>
#include <stdio.h>
#include <string.h>

#include "rows.h"

extern void SLAVE_FUN(make_rows)();

enum { MPE = CPES, CYCLES_A_MARK = 3000, MARKS = 64 };

struct row rows[ROWS];
static struct row chore;
static struct share shares[CPES];
static volatile double result;

/* Serial work that only the MPE can do, as writing a file or calling MPI would be. */
static void do_chore(void) {
    chore = (struct row){MPE, athread_time_cycle()};
    for (int turn = 0; turn < 2000; turn++) result = result * 0.5 + turn;
    chore.end = athread_time_cycle();
}

static void start(int cpe, int first, int end) {
    shares[cpe] = (struct share){first, end};
    athread_create(cpe, make_rows, &shares[cpe]);
}

/* The CPEs get equal numbers of the first `count` rows. */
static void start_all(int count) {
    for (int cpe = 0; cpe < CPES; cpe++) start(cpe, count * cpe / CPES, count * (cpe + 1) / CPES);
}

static void accelerated(void) {
    start_all(ROWS);
    athread_join();
    do_chore();
}

static void cooperative(void) {
    const int theirs = ROWS * CPES / (CPES + 1);
    start_all(theirs);
    for (int number = theirs; number < ROWS; number++) {
        rows[number] = (struct row){MPE, athread_time_cycle()};
        make_row(number, rows[number].turns);
        rows[number].end = athread_time_cycle();
    }
    athread_join();
    do_chore();
}

static void asynchronous(void) {
    start_all(ROWS);
    do_chore();
    athread_join();
}

static void dynamic(void) {
    for (int number = 0; number < ROWS; number++) {
        unsigned long idle;
        while (!(idle = athread_idle_group() & ((1 << CPES) - 1)));
        start(__builtin_ctzl(idle), number, number + 1);
    }
    athread_join();
    do_chore();
}

static void mark(char lines[][MARKS + 1], const struct row *row, long first, char letter) {
    const long end = (row->end - first) / CYCLES_A_MARK;
    for (long at = (row->start - first) / CYCLES_A_MARK; at <= end && at < MARKS; at++)
        lines[row->core][at] = letter;
}

static void run(const char *name, void (*way)(void)) {
    memset(rows, 0, sizeof rows);
    const long first = athread_time_cycle();
    way();
    const long cycles = athread_time_cycle() - first;

    char lines[CPES + 1][MARKS + 1] = {0};
    long total = 0;
    for (int core = 0; core <= MPE; core++)
        for (int at = 0; at <= cycles / CYCLES_A_MARK && at < MARKS; at++) lines[core][at] = '.';
    for (int number = 0; number < ROWS; number++) {
        mark(lines, &rows[number], first, 'a' + number);
        for (int column = 0; column < COLUMNS; column++) total += rows[number].turns[column];
    }
    mark(lines, &chore, first, '=');
    printf("%s: %ld turns in %ld cycles\n  MPE   %s\n", name, total, cycles, lines[MPE]);
    for (int cpe = 0; cpe < CPES; cpe++) printf("  CPE %d %s\n", cpe, lines[cpe]);
}

int main(int argc, char **argv) {
    static const char *names[] = {"accelerated", "cooperative", "asynchronous", "dynamic"};
    static void (*ways[])(void) = {accelerated, cooperative, asynchronous, dynamic};
    athread_init();
    for (int at = 1; at < argc; at++) {
        int way = 0;
        while (way < 4 && strcmp(argv[at], names[way])) way++;
        if (way == 4) {
            fprintf(stderr, "%s is none of the four ways\n", argv[at]);
            return 2;
        }
        run(names[way], ways[way]);
    }
    athread_halt();
    return 0;
}
