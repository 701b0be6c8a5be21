// Serial code for the MPE: loads, stores, integer and floating-point arithmetic, and branches.

unsigned long values[COUNT];
double sum;

int main(void) {
    double total = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        for (int at = 0; at < COUNT; at++) values[at] = values[at] * 3 + at;
        for (int at = 0; at < COUNT; at++) total += values[at] % 256;
    }
    sum = total;
    return 0;
}
