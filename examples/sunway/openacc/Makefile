# sw_env make run

heat: heat.c
	swacc -keep -Minfo $(CFLAGS) $< -o $@

run: heat
	bsub -I -b -q q_sw_expr -n 1 -cgsp 64 ./heat

clean:
	rm -f heat heat_host.c heat_slave.c swacc_*.h

.PHONY: run clean
