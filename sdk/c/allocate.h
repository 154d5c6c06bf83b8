#ifndef HARNESS_ALLOCATE_H
#define HARNESS_ALLOCATE_H

#include <stdlib.h>

// Zeroed memory. Out of it, the call traps, and the host says which limit was reached.
static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) abort();
    return memory;
}

#endif
