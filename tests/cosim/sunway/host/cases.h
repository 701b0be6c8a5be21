#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name) else if (!strcmp(argv[1], #name))
