# Rules on top of the makefile that Verilator writes for MODEL. Most of a small build is reading
# Verilator's headers and compiling its runtime, so all builds share both, in the folder RUNTIME.
include $(MODEL).mk

# A library asks for -fPIC, which static linking does not need and the shared headers do not match.
COMPILE = $(CXX) $(CXXFLAGS) $(filter-out -fPIC, $(CPPFLAGS))
RUNTIME_OBJECTS = $(addsuffix .fast.o, verilated $(addprefix verilated_, vpi dpi threads vcd_c))

runtime: $(RUNTIME_OBJECTS) fast.h.gch slow.h.gch
	mv $^ $(RUNTIME)
	echo '#include "verilated.h"' | tee $(RUNTIME)/fast.h > $(RUNTIME)/slow.h

$(RUNTIME_OBJECTS): %.fast.o: %.cpp
	$(COMPILE) $(OPT_FAST) -c $< -o $@
fast.h.gch:
	$(COMPILE) $(OPT_FAST) -x c++-header $(VERILATOR_ROOT)/include/verilated.h -c -o $@
slow.h.gch:
	$(COMPILE) $(OPT_SLOW) -x c++-header $(VERILATOR_ROOT)/include/verilated.h -c -o $@

# Code that runs once is not worth optimising.
FAST = $(addsuffix .fast.o, $(VM_FAST) $(VM_USER_CLASSES))
OBJECTS = $(FAST) once.slow.o

%.fast.o: %.cpp
	$(COMPILE) $(OPT_FAST) -include $(RUNTIME)/fast.h -c $< -o $@
once.slow.o: $(addsuffix .cpp, $(VM_SLOW))
	printf '#include "%s"\n' $^ > once.cpp
	$(COMPILE) $(OPT_SLOW) -include $(RUNTIME)/slow.h -c once.cpp -o $@

library: $(OBJECTS)
	$(AR) -rcs $@ $^

simulation: $(OBJECTS)
	$(LINK) $(LDFLAGS) $^ $(LIBRARIES) $(addprefix $(RUNTIME)/, $(RUNTIME_OBJECTS)) $(LDLIBS) -o $@
