# A shared library from the harness and the class that Verilator made of the tile. It needs none of
# Verilator's runtime. The C++ library goes in, since Python may have loaded an older one.
include Vtile.mk

FLAGS = -std=gnu++20 -fPIC -fvisibility=hidden -fno-strict-aliasing -w -I. -I$(VERILATOR_ROOT)/include \
	-I$(VERILATOR_ROOT)/include/vltstd
TILE_OPT = -O2
TILE = $(filter-out %Slow.cpp, $(wildcard Vtile_tile__*.cpp)) $(wildcard Vtile__ConstPool*.cpp)
LINKED = $(if $(filter Linux, $(shell uname)), -static-libstdc++ -static-libgcc -Xlinker --exclude-libs=ALL)

engine.so: harness.o $(TILE:.cpp=.tile.o)
	$(CXX) -shared -pthread $^ $(LINKED) -o $@
harness.o: harness.cpp
	$(CXX) $(FLAGS) -O2 -c $< -o $@
%.tile.o: %.cpp
	$(CXX) $(FLAGS) $(TILE_OPT) -c $< -o $@
