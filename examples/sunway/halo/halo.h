/* Heat spreads over a plate of ROWS x COLUMNS cells. Its edges stay cold. */
#ifndef ROWS
#define ROWS 128
#endif
#ifndef COLUMNS
#define COLUMNS 64
#endif
#ifndef STEPS
#define STEPS 8
#endif

typedef double Row[COLUMNS];

/* What the MPE asks of its CPEs: to work out the rows `first` to `last` of the next step. */
typedef struct {
    Row *now, *next;
    int first, last;
} Sweep;
