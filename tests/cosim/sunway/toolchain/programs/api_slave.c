#include <errno.h>
#include <math.h>
#include <slave.h>
#include <string.h>

#include "check.h"

extern int grid[8][8], back[4][4], marks[4], release;
extern long tickets;
extern void ldm_free(void *, size_t);
__thread_local int block[8], in_both_files;
__thread_local const int table[] = {3, 4};
__thread_kernel("ldm") const int *into_table = table + 1;
__thread int calls;

int shared_name() { return 2; }
void mark() { marks[_MYID] = 1; }
void slave_prefixed() { mark(); }
void hold() {
  while (!release) {
  }
  release = 2;
}

void transfers() {
  int reply = 0, id = athread_get_id(-1);
  dma_desc put;
  CHECK(id == 2 * _ROW + _COL && ++calls == 1);

  athread_get(PE_MODE, &grid[0][2 * id], block, 16, &reply, 0, 28, 4); /* down a column */
  while (reply != 1)
    ;
  CHECK(block[0] == 2 * id && block[3] == 24 + 2 * id);
  dma_set_op(&put, DMA_PUT), dma_set_reply(&put, &reply), dma_set_size(&put, 8);
  dma(put, &back[id][1], block), dma_wait(&reply, 2);

  /* The reply word is at the same place in every LDM. */
  reply = 0, athread_syn(ARRAY_SCOPE, 0xffff);
  if (id == 0) athread_get(BCAST_MODE, grid[5], block, 32, &reply, 0xff, 0, 0);
  dma_wait(&reply, 1);
  CHECK(block[7] == 47);
  athread_syn(ROW_SCOPE, 0xff), athread_syn(COL_SCOPE, 0xff);
  if (_COL == 0) athread_get(ROW_MODE, grid[_ROW], block, 32, &reply, 0, 0, 8);
  dma_wait(&reply, 2);
  CHECK(block[1] == 8 * _ROW + 2 * _COL + 1 && block[2] == 8 * _ROW + 2 * _COL + 4);
  if (_COL == 1) athread_syn(ARRAY_SCOPE, 0xff02);
  if (id == 3) back[3][3] = back[3][2];
}

void messages() {
  double numbers[4] = {1, 2, 3, 4}, x = _MYID + 0.5;
  doublev4 v = simd_set_doublev4(1, 2, 3, _MYID), w;
  floatv4 f = (float)_MYID;
  long before, after, row, ticket;
  int n = -_MYID;

  asm volatile("rcsr %0, 1\n\trcsr %1,4" : "=r"(row), "=&r"(before));
  simd_putr(v, 1 - _COL), simd_getr(w);
  CHECK(w[2] == 3 && w[3] == (_MYID ^ 1) && row == _ROW);
  asm volatile("putc %0,%1\n" ::"r"(x), "r"(8) : "memory");
  asm("getc %0" : "=r"(x));
  asm volatile("putr %1, 8; getr %0" : "=r"(f) : "r"(f));
  asm volatile("putr %0, 8; getr %0" : "+r"(n));
  CHECK(x == (_MYID ^ 2) + 0.5 && f[3] == (_MYID ^ 1) && n == -(_MYID ^ 1));
  asm volatile("ldi %0, 0xff\n synr %0\n sync 0xff" : "=r"(n));

  if (_COL == 0) simd_loader(v, numbers + 2);
  else asm volatile("getr %0" : "=r"(v));
  asm volatile("vldd %0, 0(%2)\n vmad %0, %1, %0, %1" : "=&r"(w), "+r"(v) : "r"(numbers) : "memory");
  CHECK(v[0] == 4 && v[3] == 16);
  asm volatile("faal %0, 0(%1)\nmemb" : "=r"(ticket) : "r"(&tickets));
  asm volatile("rtc %0" : "=r"(after));
  CHECK(ticket >= 0 && ticket < 4 && after >= before);
}

void vectors() {
  double a[9] = {1, -2, 3, -4, 5, 6, 7, 8, 9};
  float narrow[8];
  doublev4 v, w;
  floatv4 f;
  intv8 i = simd_set_intv8(1, 2, 3, 4, 5, 6, 7, -8);
  volatile int one = 1;

  a[0] = one, simd_load(v, a), simd_loadu(w, a + 4 + one);
  CHECK(simd_vmad(v, w, v)[1] == -16 && simd_vnmsd(v, w, v)[1] == 16 && simd_vextf3(w) == 9);
  CHECK(simd_vshff(w, v, 0x1b)[0] == -4 && simd_vshff(w, v, 0x1b)[3] == 6);
  CHECK(simd_vsellt(v, w, 0.5)[0] == 0.5 && simd_vsellt(v, w, 0.5)[1] == 7);
  CHECK(simd_vfcmplt(v, 0)[1] == 2 && simd_vcpys(v, w)[3] == -9 && simd_vsqrtd(w)[3] == 3);
  f = (floatv4)(v + w), simd_store(f, narrow + 4), w = f, v = f * (doublev4)(floatv4)v;
  CHECK(narrow[4 + one] == 5 && w[2] == 11 && v[3] == -20);
  simd_loade(v, a + one);
  CHECK(v[3] == -2 && simd_vinsf2(8, v)[2] == 8 && simd_vsrlw(i, 28)[7] == 15);
  CHECK(simd_sllow(simd_set_int256(one, 0, 0, 0), 130)[2] == 4);
}

void heap() {
  long room = get_allocatable_size();
  char *a = ldm_malloc(100), *b = ldm_malloc(64), *c = ldm_malloc(1), *d = ldm_malloc(32);
  CHECK((long)a % 32 == 0 && b == a + 128 && get_allocatable_size() == room - 256);
  ldm_free(a, 100), ldm_free(c, 1), ldm_free(b, 64);
  CHECK(ldm_malloc(224) == a);
  ldm_free(a, 224), ldm_free(d, 32);
  CHECK(get_allocatable_size() == room && room > 60000 && ldm_malloc(room) == a);
  ldm_free_all();
}

void library() {
  volatile double half = 0.5;
  in_both_files = 6;
  CHECK(shared_name() == 2 && from_another_file() == 6 && in_assembly(40) == 42 && *into_table == 4);
  CHECK(strtol("99999999999999999999", 0, 10) && errno == ERANGE && fabs(sin(half) - 0.4794) < 1e-4);
  printf("%s %.1f", "CPE", half), putchar(' '), fprintf(stdout, "%d", _MYID), puts("!");
}
