/* What the MPE and the CPEs of the measuring program share. measure.py fills in `probe`. */
#define BUFFER 3072 /* doubles, as in swCandle */
#define ARRAY (1 << 21)

enum { STREAM, DIRECT, LDM_COPY, LDM_TRIAD, LDM_TUNED_TRIAD, FMA, DIVIDE, LOAD, PING_PONG, PUTS };

struct probe {
  int kind, rounds, cpes;
  int gets, puts, mode, size, block, gap;
  int step;  /* bytes from one CPE's part of a round to the next one's in its row */
  int pitch; /* and from one row's to the next */
};

extern struct probe probe;
extern double a[ARRAY], b[ARRAY], c[ARRAY];
extern long cycles;
