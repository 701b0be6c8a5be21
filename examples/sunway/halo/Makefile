# sw_env make run RANKS=8
RANKS = 4

halo: master.o slave.o
	mpicc -hybrid $^ -o $@

master.o: master.c halo.h
	mpicc -host $(CFLAGS) -c $<

slave.o: slave.c halo.h
	sw5cc -slave $(CFLAGS) -c $<

run: halo
	bsub -I -b -q q_sw_expr -n $(RANKS) -cgsp 64 -share_size 4096 -host_stack 128 ./halo

clean:
	rm -f halo *.o

.PHONY: run clean
