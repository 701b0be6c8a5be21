# sw_env make run
WAYS = accelerated cooperative asynchronous dynamic

sharing: master.o slave.o
	sw5cc -hybrid $^ -o $@

master.o: master.c rows.h
	sw5cc -host $(CFLAGS) -c $<

slave.o: slave.c rows.h
	sw5cc -slave $(CFLAGS) -c $<

run: sharing
	bsub -I -b -q q_sw_expr -n 1 -cgsp 4 ./sharing $(WAYS)

clean:
	rm -f sharing *.o

.PHONY: run clean
