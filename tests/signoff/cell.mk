# A Verilator model behind cell.h.
include Vtile.mk

FLAGS = $(CPPFLAGS) -std=gnu++20 -fPIC -fvisibility=hidden -fno-strict-aliasing -w
FAST = $(addsuffix .fast.o, $(VM_CLASSES_FAST) $(VM_SUPPORT_FAST))
SLOW = $(addsuffix .slow.o, $(VM_CLASSES_SLOW) $(VM_SUPPORT_SLOW) $(VM_GLOBAL_FAST) $(VM_GLOBAL_SLOW))

cell.so: cell.fast.o $(FAST) $(SLOW)
	$(CXX) -shared -pthread $^ -static-libstdc++ -static-libgcc -Xlinker --exclude-libs=ALL -o $@
%.fast.o: %.cpp
	$(CXX) $(FLAGS) -O1 -c $< -o $@
%.slow.o: %.cpp
	$(CXX) $(FLAGS) -O0 -c $< -o $@
