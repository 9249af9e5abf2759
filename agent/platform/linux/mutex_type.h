/* A mutex that can be static. Those of ISO C need a call to set them up. */
#pragma once
#include <pthread.h>

struct mutex {
    pthread_mutex_t native;
};

/* clang-format off */
#define MUTEX_INIT {PTHREAD_MUTEX_INITIALIZER}
#define RECURSIVE_MUTEX_INIT {PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP}
/* clang-format on */
