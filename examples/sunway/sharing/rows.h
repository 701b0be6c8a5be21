/* The job: the rows of a picture of the Mandelbrot set. Those in the middle take the longest. */
enum { CPES = 4, ROWS = 20, COLUMNS = 16, MOST_TURNS = 60 };

struct row {
    long core, start, end; /* who made it, and in which cycles */
    int turns[COLUMNS];
};

struct share {
    int first, end;
};

static inline void make_row(int number, int *turns) {
    for (int column = 0; column < COLUMNS; column++) {
        const double x0 = -1.5 + column * (2.0 / COLUMNS), y0 = -1.2 + number * (2.4 / ROWS);
        double x = 0, y = 0;
        int turn = 0;
        for (; turn < MOST_TURNS && x * x + y * y < 4; turn++) {
            const double next = x * x - y * y + x0;
            y = 2 * x * y + y0;
            x = next;
        }
        turns[column] = turn;
    }
}
